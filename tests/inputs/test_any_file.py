"""Whatever holds for any file holds for every file of every command."""

import bz2
import gzip
import lzma
import re
import tracemalloc
from functools import cache
from itertools import cycle

import pysam
import pytest
from oracles.small_study import INPUTS, piped

from isoweave import InputError

READING = [command for command in INPUTS if INPUTS[command]]
EVERY_INPUT = [(command, argument) for command in INPUTS for argument in INPUTS[command]]


def windows(text):
    return b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n") + b"\r\n\r\n"


def bgzf(path, text):
    with pysam.BGZFile(str(path), "wb") as file:
        file.write(text)
    return path.read_bytes()


def packers(scratch):
    """Each with a suffix; without one, the content must tell."""
    return [
        (lambda text: gzip.compress(text[:30], 1) + gzip.compress(text[30:], 1), ".gz"),
        (lambda text: bgzf(scratch, text[:30]) + bgzf(scratch, text[30:]), ""),
        (lambda text: bz2.compress(text, 1), ".bz2"),
        (lambda text: lzma.compress(text, preset=0), ".xz"),
    ]


@pytest.mark.parametrize("command", READING)
def test_windows_text_through_pipes(study, command, tmp_path):
    """A pipe also shows that each file is read only once."""
    files = {
        argument: piped(tmp_path / f"a {name}", windows(study.text(name)))
        for argument, name in INPUTS[command].items()
    }
    assert study.run(command, tmp_path / "the result", **files) == study.clean(command)


@pytest.mark.parametrize("turn", range(2))
@pytest.mark.parametrize("command", READING)
def test_compressed_text_without_a_final_newline(study, command, turn, tmp_path):
    kinds, files = packers(tmp_path / "scratch"), {}
    kinds = cycle(kinds[2 * turn :] + kinds[: 2 * turn])
    for (argument, name), (pack, suffix) in zip(INPUTS[command].items(), kinds, strict=False):
        files[argument] = tmp_path / (name + suffix)
        files[argument].write_bytes(pack(study.text(name)[:-1]))
    assert study.run(command, tmp_path / "out", **files) == study.clean(command)


def assert_refused(study, command, argument, path, cause):
    before = set(path.parent.iterdir())
    with pytest.raises(InputError, match=f"{re.escape(path.name)}.*({cause})") as refusal:
        study.run(command, path.parent / "out", **{argument: path})
    assert len(str(refusal.value)) < 500
    assert set(path.parent.iterdir()) == before


@pytest.mark.parametrize(("command", "argument"), EVERY_INPUT)
def test_faulty_files(study, command, argument, tmp_path):
    name = INPUTS[command][argument]
    text = study.text(name)
    faults = {
        "plain.gz": (text, "rename it"),
        "cut.gz": (gzip.compress(text, 1)[:-12], "truncated"),
        "cut between blocks.gz": (bgzf(tmp_path / "scratch", text)[:-28], "end-of-file block"),
        "empty": (b"", "empty"),
        "blank": (b"\n\n", "."),
        "picture": (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "."),
        "wide": (text.decode().encode("utf-16"), "."),
        "another kind": (study.text("genome.fa" if name.endswith(".gtf") else "genes.gtf"), "."),
    }
    for fault, (data, cause) in faults.items():
        (tmp_path / fault).write_bytes(data)
        assert_refused(study, command, argument, tmp_path / fault, cause)
    assert_refused(study, command, argument, tmp_path / "missing", "No such file")
    (tmp_path / "folder").mkdir()
    assert_refused(study, command, argument, tmp_path / "folder", "directory|not a")


@cache
def endless_line():
    """4 GiB once inflated."""
    return gzip.compress(b"A" * (1 << 24)) * 256


ONE_OF_EACH_KIND = {
    INPUTS[command][argument]: (command, argument)
    for command, argument in reversed(EVERY_INPUT)
    if argument != "genome"
}


@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
@pytest.mark.parametrize("lines", [0, 1])
def test_an_endless_line_is_refused_in_little_memory(study, name, lines, tmp_path):
    text = study.text(name)
    start = text[: text.index(b"\n") + 1] if lines else text[:4]
    (path := tmp_path / "endless.gz").write_bytes(gzip.compress(start) + endless_line())
    study.clean(ONE_OF_EACH_KIND[name][0])
    tracemalloc.start()
    try:
        assert_refused(study, *ONE_OF_EACH_KIND[name], path, "over|too long")
        assert tracemalloc.get_traced_memory()[1] < 250e6
    finally:
        tracemalloc.stop()
