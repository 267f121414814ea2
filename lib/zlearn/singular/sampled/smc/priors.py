"""A prior of independent blocks, with the trust region in which users' code may be called.

Proposals and searches can land anywhere, and in logarithmic coordinates that means 1e-150,
where a covariance cannot be factorised. So the density is taken as zero outside a region that
holds, with a margin, all the points that have shown mass: the prior's draws, the particles,
and any trial point that fits better than they do. It grows as they move, so it follows data
out into the tails. Points are the columns of a (d, N) array.
"""

from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any

import numpy as np

from zlearn._checks import Floats, real_number
from zlearn.singular.sampled.smc import laws

MOST_PARAMETERS, MOST_WITH_GRADIENT = 100, 5000
# The region ends a fifth beyond the farthest particle. An exponential tail then loses a sixth
# of one particle's mass, and a half-normal scale is kept above about 1e-7.
MARGIN = 1.2


class Prior:
    """Blocks, each an interval or, unless ``name`` is "box", a SciPy distribution.

    Points are in the blocks' own coordinates, and :meth:`parameters` gives what the user's
    function takes. With ``is_smooth`` no coordinate has a wall.
    """

    def __init__(self, name: str, given: Any, is_smooth: bool = False) -> None:
        entries = _entries(name, [given] if hasattr(given, "logpdf") else given)
        blocks: list[laws.Law] = []
        sizes: list[int] = []
        for kind, group in groupby(entries.values(), key=lambda entry: _kind(entry[1])):
            run = list(group)
            if kind == "interval" or name == "box":
                low, high = np.transpose([_interval(*entry) for entry in run])
                blocks.append(laws.uniform(low, high, is_smooth))
            else:
                blocks.append(laws.from_scipy(*run[0], len(run), is_smooth))
            sizes += [blocks[-1].size // len(run)] * len(run)
        self.dimension = sum(sizes)
        if not 1 <= self.dimension <= (MOST_WITH_GRADIENT if is_smooth else MOST_PARAMETERS):
            raise ValueError(
                f"{name} must have 1 to {MOST_PARAMETERS} parameters, or up to "
                f"{MOST_WITH_GRADIENT} if log_evidence is given a gradient, not {sum(sizes)}"
            )
        self.freedom = self.dimension - sum(isinstance(law, laws.Simplex) for law in blocks)
        self.columns: dict[str, int | slice] = {
            key: rows if rows.stop - rows.start > 1 else rows.start
            for key, rows in zip(entries, _slices(sizes), strict=True)
        }
        self.blocks = list(zip(blocks, _slices([law.size for law in blocks]), strict=True))
        # The region bounds each coordinate and, in a last row, the log density.
        self.low = self.high = self.middle = np.empty((self.dimension + 1, 0))

    def draw(self, size: int, rng: np.random.Generator) -> Floats:
        return np.hstack([law.draw(size, rng) for law, _ in self.blocks]).T.copy()

    def admit(self, w: Floats, margin: float = MARGIN) -> None:
        """Widen the trust region to hold ``w``. The first points given fix its middle."""
        rows = np.vstack([w, self.whole_log_density(w)])
        if not self.middle.size:
            self.middle = np.median(rows, axis=1, keepdims=True)
        ends = np.column_stack([rows.min(axis=1), rows.max(axis=1)])
        ends = np.hstack([self.low, self.high, self.middle + margin * (ends - self.middle)])
        self.low, self.high = ends.min(axis=1, keepdims=True), ends.max(axis=1, keepdims=True)

    def contains(self, w: Floats) -> Any:
        return self.log_density(w) > -np.inf

    def is_in_range(self, w: Floats) -> Any:
        return ((self.low[:-1] <= w) & (w <= self.high[:-1])).all(axis=0)

    def log_density(self, w: Floats) -> Floats:
        total = self.whole_log_density(w)
        is_trusted = self.is_in_range(w) & (self.low[-1] <= total) & (total < np.inf)
        return np.where(is_trusted, total, -np.inf)

    def whole_log_density(self, w: Floats) -> Any:
        return sum(law.log_density(w[rows].T) for law, rows in self.blocks)

    def log_tails(self, w: Floats) -> Floats:
        """The part of the log density that comes from laws with no edge."""
        logs = (law.log_density(w[rows].T) for law, rows in self.blocks if not law.has_edge)
        return sum(logs, np.zeros(w.shape[1]))

    def parameters(self, w: Floats) -> Floats:
        """A new array, with one point a row."""
        return np.hstack([law.parameters(w[rows].T) for law, rows in self.blocks])

    def score(self, w: Floats, gradient: Floats) -> Floats:
        """The gradient of the log density, plus a ``gradient`` in the parameters, by rows."""
        parts = [
            law.score(w[rows].T) + law.pull_back(w[rows].T, gradient[:, rows])
            for law, rows in self.blocks
        ]
        return np.hstack(parts).T


def _entries(name: str, given: Any) -> dict[str, tuple[str, Any]]:
    """For each name of a block, how a message calls it and what was given for it."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise TypeError(
            f"{name} must be a dict or list with one entry a parameter, not {given!r}"
        )
    if not isinstance(given, Mapping):
        return {f"w{j}": (f"{name}[{j}]", entry) for j, entry in enumerate(given)}
    if len(set(map(str, given))) < len(given):
        raise ValueError(f"{name} has two keys of the same name: rename one")
    return {str(key): (f"{name}[{key}]", entry) for key, entry in given.items()}


def _interval(name: str, entry: Any) -> tuple[float, float]:
    if isinstance(entry, str | bytes) or not hasattr(entry, "__len__") or len(entry) != 2:
        raise TypeError(f"{name} must be a pair (low, high), not {entry!r}")
    low, high = (real_number(name, end) for end in entry)
    if not low < high:
        raise ValueError(f"{name} must have low < high, not ({low:g}, {high:g})")
    return low, high


def _kind(entry: Any) -> Any:
    """Equal for neighbouring entries that one vectorised block can serve."""
    if not (hasattr(entry, "logpdf") or hasattr(entry, "rvs")):
        return "interval"
    if callable(entry) or not hasattr(entry, "support") or np.ndim(entry.support()[0]):
        return object()
    is_named = hasattr(entry, "dist") and type(entry.dist).__name__ == f"{entry.dist.name}_gen"
    return (entry.dist.name, entry.args, entry.kwds) if is_named else id(entry)


def _slices(sizes: list[int]) -> list[slice]:
    ends = np.cumsum(sizes).tolist()
    return [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]
