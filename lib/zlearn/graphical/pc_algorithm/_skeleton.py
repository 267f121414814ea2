"""The first half of PC: remove each edge whose ends some set separates.

This is PC-stable (Colombo and Maathuis, 2014). Instead of stopping at the first set that
separates a pair, we test all the sets of one size together, and keep the one that does so best.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, combinations, count, islice

import numpy as np

from zlearn._checks import Flags, Indices
from zlearn._progress import progress
from zlearn._tables import listing
from zlearn.graphical._independence import TIE, IndependenceTest

# Tests made in one batch: enough to hide NumPy's overhead, few enough to stay in the cache.
BATCH = 2**15
# A test given k nodes is k² units of work. This many take about half a minute.
MOST_WORK = 8e9


@dataclass(frozen=True)
class Skeleton:
    """The surviving edges, and the non-empty separating sets of the others.

    Row m of ``sets``, padded with -1, separates the pair i < j whose ``keys[m]`` is i p + j.
    The keys ascend, and end in a sentinel whose set is empty.
    """

    adjacent: Flags
    keys: Indices
    sets: Indices
    complete: bool

    def separating(self, i: Indices, j: Indices) -> Indices:
        """The padded separating sets of pairs that are not adjacent."""
        keys = np.minimum(i, j) * len(self.adjacent) + np.maximum(i, j)
        places = self.keys.searchsorted(keys)
        return self.sets[np.where(self.keys[places] == keys, places, -1)]

    def hide_each_other(self, i: int, j: int) -> bool:
        """Whether some node lost its edge to i given j, and its edge to j given i."""
        others = np.flatnonzero(~self.adjacent[i] & ~self.adjacent[j])
        given_j, given_i = (
            (self.separating(others, np.full_like(others, u)) == v).any(axis=1)
            for u, v in ((i, j), (j, i))
        )
        return bool((given_j & given_i).any())


def find_skeleton(
    test: IndependenceTest,
    required: list[tuple[int, int]],
    max_depth: int | None,
    exhaustive: bool,
) -> Skeleton:
    """PC-stable. With ``exhaustive``, sets are drawn from all nodes and not just neighbours."""
    p = len(test.names)
    removable = test.dependent()
    kept = np.zeros_like(removable)
    for i, j in required:
        kept[i, j] = kept[j, i] = True
    removable &= ~kept
    keys, sets = np.array([p * p]), np.empty((1, 0), dtype=np.intp)
    work, has_stalled = 0.0, False
    for depth in count(1):
        # Frozen for the whole depth, which is what makes the order of the nodes irrelevant.
        pool = ~np.eye(p, dtype=bool) if exhaustive else removable | kept
        degree = pool.sum(axis=1) * removable.any(axis=1)
        complete = bool(degree.max(initial=0) <= depth)
        if complete or (max_depth is not None and depth > max_depth):
            break
        tests = sum(math.comb(d, depth) * (d - depth) for d in degree.tolist() if d > depth)
        work += tests * depth**2
        # Once a costly search stops removing edges, all the deeper ones can be foreseen.
        is_foreseen = has_stalled and work > MOST_WORK / 100
        foreseen = (
            2.0 ** min(degree.max(), 99) * (degree.max() / 2) ** 3 if is_foreseen else work
        )
        _check_feasible(test, degree, depth, foreseen if max_depth is None else 0)
        pairs, chosen = _separate(test, pool, removable, degree, depth, tests)
        if not (has_stalled := not len(pairs)):
            low, high = np.divmod(pairs, p)
            removable[low, high] = removable[high, low] = False
            padding = np.full((len(sets), depth - sets.shape[1]), -1)
            keys, sets = np.append(keys, pairs), np.block([[sets, padding], [chosen]])
    return Skeleton(removable | kept, np.sort(keys), sets[keys.argsort()], complete)


def _check_feasible(test: IndependenceTest, degree: Indices, depth: int, work: float) -> None:
    if math.isnan(test.bound(depth)):
        problem = f"too few rows: conditioning on {depth} column(s) needs at least {depth + 4}"
        remedy = "Add rows"
    elif work > MOST_WORK:
        problem = f"the graph is too dense to search sets of {depth} or more columns quickly"
        remedy = "Pass a large max_depth to go on regardless, with a progress bar"
    else:
        return
    busiest = [k for k in np.argsort(-degree, kind="stable") if degree[k] > depth]
    hubs = listing((f"{test.names[k]!r} ({degree[k]})" for k in busiest), most=5)
    raise ValueError(
        f"{problem}. The columns with most neighbours left are {hubs}. "
        f"{remedy}, or pass max_depth={depth - 1} to stop here and keep the remaining edges"
    )


def _separate(
    test: IndependenceTest,
    pool: Flags,
    removable: Flags,
    degree: Indices,
    depth: int,
    tests: int,
) -> tuple[Indices, Indices]:
    """The keys of the pairs that ``depth`` nodes separate, and the best set for each."""
    bound = test.bound(depth)
    hits: list[tuple] = [(np.arange(0), np.zeros(0), np.zeros((0, depth), dtype=np.intp))]
    with progress(None, f"PC, sets of {depth}", tests) as bar:
        for stars, subsets in _batches(pool, degree, depth):
            places = np.vstack([subsets, np.indices((len(stars), subsets.shape[1]))[0]])
            nodes = stars[places].swapaxes(1, 2).reshape(len(places), -1)
            strength = test.strengths(nodes, depth).reshape(*stars[1:].shape, -1)
            # Rounded, so that a tie is settled by the nodes' names and not by rounding error.
            rank = np.fmin(strength, 2).astype(np.float32) + TIE
            best = rank.argmin(axis=2)
            least = best + subsets.shape[1] * np.arange(best.size).reshape(best.shape)
            j, star = np.nonzero(
                (strength.take(least) <= bound) & removable[stars[0], stars[1:]]
            )
            u, v = stars[0, star], stars[j + 1, star]
            keys = np.minimum(u, v) * len(pool) + np.maximum(u, v)
            hits.append(
                (keys, rank.take(least[j, star]), stars[subsets[:, best[j, star]], star].T)
            )
            bar.update(min(strength.size, tests - bar.n))
    keys, ranks, sets = map(np.concatenate, zip(*hits, strict=True))
    order = np.lexsort((*sets.T[::-1], ranks, keys))
    keys, first = np.unique(keys[order], return_index=True)
    return keys, sets[order[first]]


def _batches(pool: Flags, degree: Indices, depth: int) -> Iterator[tuple[Indices, Indices]]:
    """Nodes of like degree, and some sets of ``depth`` places among their neighbours.

    A column of the first is one node, then its neighbours, padded with the node itself.
    """
    centres = np.argsort(-degree)[: np.count_nonzero(degree > depth)]
    while len(centres):
        d = int(degree[centres[0]])
        size = max(1, BATCH // (math.comb(d, depth) * d * depth))
        batch, centres = centres[:size], centres[size:]
        stars = batch[:, None].repeat(d + 1, axis=1)
        filled = np.arange(d) < degree[batch, None]
        stars[:, 1:][filled] = np.flatnonzero(pool[batch]) % len(pool)
        places = chain.from_iterable(combinations(range(1, d + 1), depth))
        while len(block := np.fromiter(islice(places, (BATCH // d + 1) * depth), np.intp)):
            yield stars.T, block.reshape(-1, depth).T
