"""How long-running work reports to whoever is watching."""

from collections.abc import Callable

Advance = Callable[[float], None]
"""Adds to the work done on one step."""

Progress = Callable[[str, float | None], Advance]
"""Starts a step, given its description and its total work, if that is known."""


def ignore(amount: float) -> None:
    """An `Advance` that nobody watches."""


def silent(description: str, total: float | None) -> Advance:
    """A `Progress` that nobody watches."""
    return ignore
