"""`isoweave report`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from isoweave.formats.inputs import PathLike, as_list
from isoweave.formats.outputs import SUMMARY, output_file
from isoweave.runtime.errors import UsageError
from isoweave.runtime.progress import Progress, silent

_OPENING = '<!doctype html>\n<meta name="generator" content="isoweave report">\n'


@dataclass(frozen=True)
class ReportResult:
    path: Path
    summary: dict[str, Any]


def report(
    folders: PathLike | Sequence[PathLike],
    output: PathLike = "isoweave-report.html",
    *,
    spike_ins: PathLike | None = None,
    sheet: PathLike | None = None,
    threads: int | None = None,
    progress: Progress = silent,
) -> ReportResult:
    """Write one page that lists the folders' warnings."""
    path = Path(output)
    if path.is_file() and not path.read_bytes().startswith(_OPENING.encode()):
        raise UsageError(f"{path} exists and is not an isoweave report; name another with -o")
    lines = [
        f"<p>{escape(f'{folder}: {line}')}</p>"
        for folder in as_list(folders)
        for line in json.loads((Path(folder) / SUMMARY).read_bytes()).get("warnings", [])
    ]
    with output_file(path) as partial:
        partial.write_text(_OPENING + '<meta charset="utf-8">' + "".join(lines), "utf-8")
    return ReportResult(path, {"warnings": []})
