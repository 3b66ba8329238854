"""Connected components, for kernels that join things as they go."""

from isoweave.model.arrays import Ints
from isoweave.runtime.jit import inline


@inline
def find_root(parents: Ints, node: int) -> int:
    """Union-find, with path halving."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node
