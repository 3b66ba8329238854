"""Which job made each folder of a run. Jobs import this, so it imports nothing heavy."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

STATE = ".isoweave"


def record_path(root: Path, name: str) -> Path:
    return root / STATE / "records" / hashlib.sha256(os.fsencode(name)).hexdigest()[:24]


def read_record(path: Path) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return record


def write_record(root: Path, name: str, key: str | None, files: dict[str, Any]) -> None:
    """A record without a key is of a job that is under way, or was killed."""
    path = record_path(root, name)
    path.parent.mkdir(exist_ok=True)
    partial = path.with_suffix(f".{os.getpid()}")
    partial.write_text(json.dumps({"name": name, "key": key, "files": files}))
    partial.replace(path)


def describe(output: Path) -> dict[str, Any]:
    """Enough to tell later whether a result is still the same and whole; empty if it is not."""
    try:
        if output.is_file():
            return {"": output.stat().st_size}
        summary = (output / "summary.json").read_bytes()
        sizes = {name: (output / name).stat().st_size for name in json.loads(summary)["files"]}
    except (OSError, ValueError, KeyError, TypeError):
        return {}
    return {**sizes, "summary.json": hashlib.sha256(summary).hexdigest()}
