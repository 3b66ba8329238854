"""Outputs that appear whole or not at all, and never replace what isoweave did not write."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from isoweave.formats.inputs import PathLike
from isoweave.formats.staging import staging
from isoweave.runtime.errors import InputError, UsageError
from isoweave.runtime.version import __version__

SUMMARY = "summary.json"

_FORMULA = r"\s*(?:[=@]|[-+].)"
_NUMBER = r"^[-+]\d*\.?\d+$"


@contextmanager
def output_folder(path: PathLike, command: str) -> Iterator[Path]:
    """A hidden folder to fill, which takes the place of `path` if the block succeeds.

    Enter it before the work starts, so that a bad path fails at once, and end the block with
    `write_summary`.
    """
    final = Path(path).resolve()
    _check_replaceable(final, command)
    with staging(final) as partial:
        partial.mkdir()
        yield partial
        _check_replaceable(final, command)


@contextmanager
def output_file(path: PathLike) -> Iterator[Path]:
    """A hidden file to write, which takes the place of `path` if the block succeeds."""
    final = Path(path).resolve()
    if final.exists() and not final.is_file():
        raise UsageError(f"{path} is not a regular file; name a file to write")
    with staging(final) as partial:
        yield partial


def write_summary(
    folder: Path, command: str, format_version: int, content: Mapping[str, Any]
) -> dict[str, Any]:
    """Write `summary.json`, last of all since it lists the other files, and return it as stored."""
    summary = {
        "program": "isoweave",
        "version": __version__,
        "command": command,
        "format_version": format_version,
        **content,
        "files": _files_in(folder),
    }
    write_json(folder / SUMMARY, summary)
    return read_summary(folder, command, format_version)


def read_summary(folder: PathLike, command: str, newest_format: int) -> dict[str, Any]:
    """The summary of a complete folder that `isoweave <command>` wrote."""
    summary = summary_or_empty(Path(folder))
    if summary.get("command") != command:
        cause = "not a finished" if Path(folder).exists() else "no such"
        raise InputError(f"{folder}: {cause} {command} folder; build it with `isoweave {command}`")
    if summary.get("format_version") not in range(1, newest_format + 1):
        raise InputError(
            f"{folder}: its format ({summary.get('format_version')}) is unknown to this isoweave; "
            f"upgrade, or rebuild it with `isoweave {command}`"
        )
    return summary


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    text = json.dumps(content, indent=2, allow_nan=False, default=_plain)
    path.write_text(text + "\n", encoding="utf-8")


def write_table(path: Path, table: pl.DataFrame, decimals: int | None = 6) -> None:
    """Tab-separated, with one header row; a missing value is an empty field.

    In a `.tsv` file, an apostrophe precedes any text that a spreadsheet would run as a formula.
    """
    if path.suffix == ".tsv":
        table = table.with_columns(_as_text(table[name]) for name in _text_columns(table))
        table.columns = _as_text(pl.Series(table.columns, dtype=pl.String)).to_list()
    with path.open("wb") as file:
        table.write_csv(file, separator="\t", float_precision=decimals)


def as_written(cells: pl.Series) -> pl.Series:
    """Text as it was before `write_table`."""
    return cells.str.replace(f"^'({_FORMULA})", "$1") if cells.str.starts_with("'").any() else cells


def table_as_written(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(as_written(table[name]) for name in _text_columns(table))


def _text_columns(table: pl.DataFrame) -> list[str]:
    return [name for name, kind in table.schema.items() if kind == pl.String]


def _as_text(cells: pl.Series) -> pl.Series:
    is_formula = cells.str.contains(f"^{_FORMULA}")
    if not is_formula.any():
        return cells
    return cells.zip_with(~is_formula | cells.str.contains(_NUMBER), "'" + cells)


def _plain(value: Any) -> Any:
    """Paths and NumPy values, as JSON can hold them."""
    return os.fspath(value) if isinstance(value, os.PathLike) else value.tolist()


def _files_in(folder: Path) -> list[str]:
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if not p.is_dir())


def summary_or_empty(folder: Path) -> dict[str, Any]:
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
    except (OSError, ValueError):
        return {}
    return summary if isinstance(summary, dict) and summary.get("program") == "isoweave" else {}


def _check_replaceable(folder: Path, command: str) -> None:
    if folder == Path.cwd():
        raise UsageError(f"{folder} is the working directory; name a folder for the output")
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    summary = summary_or_empty(folder)
    if summary.get("command") != command:
        raise UsageError(
            f"{folder} exists and is not an output of `isoweave {command}`; choose another folder"
        )
    foreign = set(_files_in(folder)) - {SUMMARY, ".DS_Store", *summary.get("files", [])}
    if foreign:
        raise UsageError(
            f"{folder} holds {min(foreign)}, which isoweave did not write there; "
            "move it away or choose another folder"
        )
