"""The function being sampled, split into the signed *parts* whose zero sets shape it.

The parts of (x + y²)² y⁴ are x + y² and y; those of an ideal are its generators. The energy is
a function of the parts alone, so a move that holds them fixed slides along a thin sheet.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from zlearn._checks import Floats
from zlearn.singular.sampled.smc.priors import Prior

BATCH = 2048  # Bounds the memory of a function that forms a (points, data) array.
ROUNDING = 8 * np.finfo(float).eps  # The relative error of a few operations.
KINK = 0.02  # Slopes on the two sides of a point that differ by this share have a kink between.


class EnergyFunction:
    """A user's vectorised function: (N,) values, or the (N, m) generators of an ideal.

    With a ``sign`` it is taken whole, as a likelihood is: that times it is the energy.
    """

    is_absolute = is_ideal = is_polynomial = False

    def __init__(
        self, function: Any, prior: Prior, name: str = "f", sign: int = 0, gradient: Any = None
    ) -> None:
        self.function, self.prior, self.name, self.gradient = function, prior, name, gradient
        self.sign, self.is_whole, self.has_sheets = sign or 1, bool(sign), not sign
        self.calls = 0  # Points evaluated so far: the measure of work.
        self.failure: Exception | None = None

    def evaluate(self, w: Floats) -> Floats:
        """The parts, one a row, with NaN allowed."""
        self.calls += w.shape[1]
        batches = [self._parts(w[:, i : i + BATCH]) for i in range(0, w.shape[1], BATCH)]
        return np.concatenate(batches, axis=1, dtype=float)

    def _parts(self, w: Floats) -> Floats:
        values, count = self._call(self.function, w), w.shape[1]
        if values.dtype.kind not in "fiub":
            raise TypeError(f"{self.name} must return real numbers, not {values.dtype}")
        if count == 1:  # Many functions squeeze a lone point's axis away.
            return values.reshape(-1, 1)
        self.is_ideal = self.has_sheets and values.ndim == 2 and values.shape[1] > 1
        if values.shape[: 1 if self.is_ideal else None] != (count,):
            raise ValueError(
                f"{self.name} must be vectorised: given shape {w.T.shape} it returned "
                f"{values.shape}, not ({count},)"
            )
        return np.atleast_2d(values.T)

    def _call(self, function: Any, w: Floats, *shape: int) -> Floats:
        """The user's values, with NaN at each point that raises, which bisection finds."""
        try:
            return np.asarray(function(self.prior.parameters(w)))
        except Exception as error:
            self.failure = error
        if w.shape[1] == 1:
            if not self.is_whole:  # All of a box has mass.
                raise self._fault(w, np.nan) from self.failure
            return np.full((1, *shape), np.nan)
        halves = [self._call(function, half, *shape) for half in np.array_split(w, 2, axis=1)]
        values = np.concatenate([half.reshape(-1, *shape) for half in halves])
        if not np.isnan(values).any():
            raise ValueError(
                f"{self.name if function is self.function else 'gradient'} must be vectorised: "
                f"given shape {w.T.shape} it raised {self.failure!r}"
            ) from self.failure
        return values

    def _fault(self, w: Floats, energy: float) -> ValueError:
        what = "is NaN" if np.isnan(energy) else "is unbounded"
        return ValueError(
            f"{self.name} {f'raised {self.failure!r}' if self.failure else what} at "
            f"{self.prior.parameters(w)[0].tolist()}: mend it, or exclude that region"
        )

    def checked_energy(self, parts: Floats, w: Floats, has_mass: Any = True) -> Floats:
        """Refuses an undefined energy where a point ``has_mass``; elsewhere it is infinite."""
        energy = self.energy(parts)
        is_undefined = ~(energy > -np.inf)
        if (bad := np.flatnonzero(is_undefined & has_mass)[:1]).size:
            self.failure = None
            self.evaluate(w[:, bad])  # Recovers this point's own exception, if it has one.
            raise self._fault(w[:, bad], energy[bad[0]]) from self.failure
        return np.where(is_undefined, np.inf, energy)

    def energy(self, parts: Floats) -> Floats:
        return np.abs(self.combine(parts)) if self.is_absolute else self.combine(parts)

    def combine(self, parts: Floats) -> Floats:
        return (parts * parts).sum(axis=0) if self.is_ideal else self.sign * parts[0]

    def score(self, w: Floats, beta: float) -> Floats:
        """The gradient of log prior - beta energy."""
        self.calls += w.shape[1]
        if not (inside := self.prior.is_in_range(w)).all():  # A trajectory has diverged.
            w = np.where(inside, w, self.prior.middle[:-1])
        gradient = self._call(self.gradient, w, len(w))
        if gradient.shape != w.T.shape:
            raise ValueError(
                f"gradient must be vectorised: given shape {w.T.shape} it returned "
                f"{gradient.shape}, not the same"
            )
        return self.prior.score(w, -self.sign * beta * gradient)

    def check_gradient(self, w: Floats, rng: np.random.Generator) -> None:
        """A wrong gradient could only slow the run, but would do so without a word."""
        step = 1e-4 * rng.standard_normal(w.shape) * np.minimum(np.abs(w), 1)
        given = ((self.score(w, 1.0) - self.score(w, 0.0)) * step).sum(axis=0)
        back, ahead = (self.combine(self.evaluate_near(w + k * step, w)) for k in (-1, 1))
        seen = (back - ahead) / 2
        is_clear = np.abs(seen) > 3e-6 * np.abs(back)  # Above the rounding of float32.
        # A wrong sign, factor or term misses by more than a fifth, and a difference by less.
        is_wrong = is_clear & ~(np.abs(given - seen) < 0.2 * np.abs(seen))
        if is_wrong.sum() > max(is_clear.sum() / 2, 3):  # Kinks may spoil a few.
            raise ValueError(
                f"gradient disagrees with differences of {self.name}: it must return their "
                "derivatives by each parameter, without the prior"
            ) from self.failure

    def _differences(self, w: Floats, columns: Sequence[int]) -> tuple[Floats, Floats]:
        """Backward and forward difference quotients, indexed by part, column and point."""
        here, slopes = self.evaluate(w), []
        for column, factor in product(columns, (1 - 1e-6, 1 + 1e-6)):
            near = w.copy()
            near[column] *= factor
            slopes.append((self.evaluate_near(near, w) - here) / (near[column] - w[column]))
        return np.stack(slopes[::2], axis=1), np.stack(slopes[1::2], axis=1)

    def jacobian(self, w: Floats, rows: Sequence[int], columns: Sequence[int]) -> Floats:
        """Derivatives of the parts ``rows`` by the coordinates ``columns``; NaN at a kink."""
        back, ahead = (side[list(rows)] for side in self._differences(w, columns))
        slopes = (back + ahead) / 2
        is_smooth = np.abs(ahead - back) <= KINK * np.abs(slopes).max(axis=1, keepdims=True)
        return np.where(is_smooth, slopes, np.nan)

    def noise(self, w: Floats) -> Floats:
        """The rounding error in each part: that of its argument, or more if more is seen.

        Noise is seen in a table of differences, as in Moré and Wild (2011).
        """
        slopes = np.fmin(*np.abs(self._differences(w, range(len(w)))))
        inherited = ROUNDING * np.nan_to_num(slopes * np.abs(w), posinf=0.0).sum(axis=1)
        # Third differences over a short line hold only noise, on the side that has no kink.
        direction = 1e-7 * (np.arange(1, len(w) + 1)[:, None] * 0.618034 % 1 - 0.5) * w
        line = [self.evaluate_near(w + k * direction, w) for k in range(-3, 4)]
        seen = np.abs(np.diff(line, n=3, axis=0))
        return np.maximum(inherited, np.nan_to_num(np.minimum(seen[0], seen[-1]), posinf=0.0))

    def evaluate_near(self, near: Floats, w: Floats) -> Floats:
        """The parts at ``near``, or NaN outside the support, where they need not be defined."""
        inside = self.prior.contains(near)
        return np.where(inside, self.evaluate(np.where(inside, near, w)), np.nan)
