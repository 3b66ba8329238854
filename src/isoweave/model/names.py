"""Matching the names that two files give the same transcripts or contigs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from isoweave.model.arrays import Ints

_VERSION = re.compile(r"\.\d+(?=(?:_PAR_Y)?$)")
_FAMILY = re.compile(r"\D*")
_MOST_SHARED_STEMS = 0.01
_MITOCHONDRION = {"m", "mt", "mito", "mtdna"}


def match_ids(wanted: Sequence[str], known: Sequence[str]) -> Ints:
    """The row in `known` of each wanted ID, or -1.

    Exact matches come first. The rest match if one side has a version suffix, the other has
    none, and dropping it is one-to-one. So `ENST1.2` finds `ENST1`, but never `ENST1.3`.
    """
    row_of = {name: row for row, name in enumerate(known)}
    names = set(wanted)
    if not names <= row_of.keys():
        pairs = [*_stems(names).items(), *((s, name) for name, s in _stems(row_of).items())]
        row_of |= {
            name: row_of[other]
            for name, other in pairs
            if other in row_of and name not in row_of and other not in names
        }
    return np.array([row_of.get(name, -1) for name in wanted], np.int64)


def _stems(names: Iterable[str]) -> dict[str, str]:
    """Each versioned name without its version, where the suffix can only be a version."""
    stems = {name: _VERSION.sub("", name) for name in names}
    uses = Counter(stems.values())
    family = {stem: match[0] for stem in uses if (match := _FAMILY.match(stem))}
    sizes = Counter(family.values())
    shared = Counter(family[stem] for stem, count in uses.items() if count > 1)
    # Where stems are shared, as in AT1G14040.1 and .2, the suffix numbers a gene's isoforms,
    # also in the genes that have only one.
    return {
        name: stem
        for name, stem in stems.items()
        if stem != name
        and uses[stem] == 1
        and shared[family[stem]] <= _MOST_SHARED_STEMS * sizes[family[stem]]
        and not _VERSION.search(stem)
    }


def contig_key(name: str) -> str:
    """What the spellings of one contig share: `chr1` and `1`, or `chrM` and `MT`."""
    key = name.lower().removeprefix("chr")
    return "mt" if key in _MITOCHONDRION else key


def alias_contigs(wanted: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """The known name of each wanted contig that has one; an exact match maps to itself.

    Another spelling counts only if it is the one unmatched contig of its kind on each side.
    """
    ours, theirs = dict.fromkeys(wanted), dict.fromkeys(known)
    aliases = {name: name for name in ours if name in theirs}
    unclaimed = _by_key(name for name in theirs if name not in aliases)
    for key, names in _by_key(name for name in ours if name not in aliases).items():
        if len(names) == len(unclaimed[key]) == 1:
            aliases[names[0]] = unclaimed[key][0]
    return aliases


def _by_key(names: Iterable[str]) -> defaultdict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[contig_key(name)].append(name)
    return groups


def examples(names: Iterable[str], most: int = 3, separator: str = ", ") -> str:
    """The first few names, for a message."""
    listed = list(names)
    return separator.join(listed[:most] + ["..."] * (len(listed) > most))
