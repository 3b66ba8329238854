"""Edit distances by the full dynamic programme."""

import numpy as np


def distance_table(first, second):
    """Cell (i, j) is the distance between the first i and the first j bases. N matches anything."""
    table = np.add.outer(np.arange(len(first) + 1), np.arange(len(second) + 1))
    for i, a in enumerate(first, 1):
        for j, b in enumerate(second, 1):
            differs = a != b and max(a, b) < 4
            table[i, j] = min(
                table[i - 1, j] + 1, table[i, j - 1] + 1, table[i - 1, j - 1] + differs
            )
    return table
