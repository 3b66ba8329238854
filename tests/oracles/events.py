"""Splicing events found by laying every run of exons against every other."""

from collections import defaultdict
from itertools import permutations


def events_of(transcripts, strand):
    """{"KIND:coordinates": (included, excluded)} for lists of 1-based exons."""
    found = defaultdict(lambda: (set(), set()))
    for (one, ours), (other, theirs) in permutations(enumerate(transcripts), 2):
        for name in _differences(ours, theirs, strand == "+"):
            found[name][0].add(one)
            found[name][1].add(other)
    return dict(found)


def _runs(exons, size):
    return [exons[at : at + size] for at in range(len(exons) - size + 1)]


def _differences(ours, theirs, forward):
    for a, b, c in _runs(ours, 3):
        path = f"{a[1]}-{b[0]}:{b[1]}-{c[0]}"
        for x, z in _runs(theirs, 2):
            if (x[1], z[0]) == (a[1], c[0]):
                yield f"SE:{path}"
        for x, y, z in _runs(theirs, 3):
            if (x[1], z[0]) == (a[1], c[0]) and b[1] < y[0]:
                yield f"MX:{path}:{x[1]}-{y[0]}:{y[1]}-{z[0]}"
    for x, y in _runs(theirs, 2):
        if (x[0], y[1]) in ours:
            yield f"RI:{x[0]}:{x[1]}-{y[0]}:{y[1]}"
        for a, b in _runs(ours, 2):
            introns = f"{a[1]}-{b[0]}:{x[1]}-{y[0]}"
            if b[0] == y[0] and a[0] < x[1] < a[1]:
                yield f"{'A5' if forward else 'A3'}:{introns}"
            if a[1] == x[1] and b[0] < y[0] < b[1]:
                yield f"{'A3' if forward else 'A5'}:{introns}"
    if len(ours) > 1 and len(theirs) > 1:
        (a, b), (x, y) = ours[:2], theirs[:2]
        if b[0] == y[0] and a[1] < x[0]:
            yield f"{'AF' if forward else 'AL'}:{a[0]}:{a[1]}-{b[0]}:{x[0]}:{x[1]}-{y[0]}"
        (a, b), (x, y) = ours[-2:], theirs[-2:]
        if a[1] == x[1] and b[1] < y[0]:
            yield f"{'AL' if forward else 'AF'}:{a[1]}-{b[0]}:{b[1]}:{x[1]}-{y[0]}:{y[1]}"
