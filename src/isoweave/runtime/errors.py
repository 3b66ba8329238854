"""Errors that a user can fix. Each message is one line: file, record, cause and fix."""


class IsoweaveError(Exception):
    exit_status = 1


class InputError(IsoweaveError):
    """The data is damaged, inconsistent or of the wrong kind."""


class UsageError(IsoweaveError):
    """The arguments make no sense, whatever the data."""

    exit_status = 2
