"""A folder of named arrays that can be memory-mapped, each checked against a manifest."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from isal.isal_zlib import crc32
from numpy.typing import NDArray

from isoweave.runtime.errors import InputError

Manifest = dict[str, dict[str, Any]]


def write_arrays(folder: Path, arrays: Mapping[str, NDArray[Any] | list[str]]) -> Manifest:
    """Store arrays and lists of one-line strings. The caller keeps the manifest."""
    manifest = {}
    for name, values in arrays.items():
        is_text = isinstance(values, list)
        if isinstance(values, list):
            values = np.frombuffer("\n".join([*values, ""]).encode(), np.uint8)
        np.save(folder / f"{name}.npy", values)
        manifest[name] = {"text": is_text, "crc32": _checksum(values)}
    return manifest


def read_array(folder: Path, manifest: Manifest, name: str, mapped: bool = True) -> Any:
    """One stored array or list. Kernels trust what they index with, so damage is refused."""
    try:
        # Copy-on-write, because Numba would compile each kernel again for read-only arrays.
        values = np.asarray(np.load(folder / f"{name}.npy", mmap_mode="c" if mapped else None))
        if _checksum(values) != manifest[name]["crc32"]:
            raise ValueError
    except (FileNotFoundError, EOFError, KeyError, SyntaxError, ValueError):
        raise InputError(f"{folder}: {name}.npy is missing or damaged; rebuild it") from None
    return values.tobytes().decode().split("\n")[:-1] if manifest[name]["text"] else values


def _checksum(values: NDArray[Any]) -> int:
    layout = f"{values.dtype.str}{values.shape}".encode()
    return crc32(np.ascontiguousarray(values).data, crc32(layout))
