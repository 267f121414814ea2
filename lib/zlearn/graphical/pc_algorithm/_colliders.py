"""The evidence that the middle of each unshielded triple i - k - j is a collider.

PC reads this from the one set that separated i from j. Like the majority rule of Colombo and
Maathuis (2014) we consult several sets, but we compare their best strengths and do not count
votes. That also ranks the colliders, for when two conflict.
"""

import numpy as np

from zlearn._checks import Flags, Floats, Indices
from zlearn._progress import progress
from zlearn.graphical._independence import IndependenceTest
from zlearn.graphical.pc_algorithm._skeleton import BATCH, Skeleton

# The triples are listed all at once, and this many take about half a gigabyte.
MOST_PATHS = 10**7


def weigh_triples(
    test: IndependenceTest, skeleton: Skeleton, edges: Flags
) -> tuple[Indices, Floats]:
    """The unshielded triples (i, k, j) of ``edges``, and the evidence for a collider at each.

    A collider is in no set that separates i from j, and any other middle node is in all. So
    the evidence is the least strength left by sets with k, minus that left by sets without.
    The sets are the one that removed the edge, the empty set and each single neighbour of i
    or j: a lone set misleads where paths nearly cancel, and larger ones add little. The
    evidence is 0 within the test's margin, and for a pair that no set was found to separate.
    """
    degree = edges.sum(axis=1)
    if (paths := int(degree @ degree)) > MOST_PATHS:
        raise ValueError(
            f"the graph is too dense to orient, with {paths // 2:.1e} paths of two edges: "
            "raise max_depth, lower level or use fewer columns"
        )
    centre, neighbour = np.divmod(np.flatnonzero(edges), len(edges))
    first = degree.cumsum() - degree

    def neighbours(nodes: Indices) -> tuple[Indices, Indices]:
        """Each place in ``nodes``, once for each neighbour of its node, and that neighbour."""
        counts = degree[nodes]
        place = np.arange(len(nodes)).repeat(counts)
        shift = first[nodes] + counts - counts.cumsum()
        return place, neighbour[np.arange(len(place)) + shift[place]]

    def between(*columns: Indices) -> Floats:
        nodes = np.column_stack(columns).T.copy()
        return test.strengths(nodes, len(nodes) - 2)[0]

    arc, j = neighbours(centre)
    i, k = neighbour[arc], centre[arc]
    triples = np.column_stack((i, k, j))[(i < j) & ~edges[i, j]]
    evidence = np.zeros(len(triples))
    size = max(1, BATCH // (int(degree.max(initial=0)) + 1))
    starts = range(0, len(triples), size)
    for start in progress(starts, "PC, colliders") if len(starts) > 10 else starts:
        i, k, j = triples[start : start + size].T
        found = skeleton.separating(i, j)
        found[found == k[:, None]] = -1
        place, single = neighbours(np.concatenate((i, j)))
        place %= len(k)
        single[single == k[place]] = -1  # k is a neighbour of both: it stands for the empty set
        least = []
        for middle in (k, np.full_like(k, -1)):
            rest = np.column_stack((middle, i, j))
            strength = between(found, rest)
            np.minimum.at(strength, place, between(single, rest[place]))
            least.append(strength)
        gap = least[0] - least[1]
        decided = (np.abs(gap) > test.margin) & ~skeleton.adjacent[i, j]
        # Rounded, so that evidence that is equal by symmetry stays equal.
        evidence[start : start + size] = np.where(decided, gap, 0).astype(np.float32)
    return triples, evidence
