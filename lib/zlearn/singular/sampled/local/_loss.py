"""A user's loss as seen from its centre: counted, checked, and in coordinates of our choice."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize

from zlearn._checks import Floats

LossWithGradient = Callable[[Floats], tuple[Any, Any]]

MISMATCH = 0.03  # allowed between a rise and the integrated gradient, for kinks between nodes


class CentredLoss:
    """K(x) = loss(centre + units · (axes @ x)) - loss(centre), and its gradient in x."""

    def __init__(self, loss: LossWithGradient, centre: Floats, calls: int, bar: Any) -> None:
        self.loss, self.centre, self.size = loss, centre, len(centre)
        self.left, self.bar, self.base = calls, bar, 0.0
        self.units, self.axes = np.ones(self.size), np.empty(0)
        self.epsilon = 2.0**-23  # single precision, until a value needs more digits
        values, (self.slope, _) = self.along(np.zeros((2, self.size)))
        if not np.isfinite([*values, *self.slope]).all():
            raise ValueError("loss or its gradient is not finite at centre")
        self.noisy = values[0] != values[1]
        if self.noisy:  # Every reading has β times this mean's error, so it gets many calls.
            values = np.array([self(0 * centre)[0] for _ in range(calls // 10)])
        self.base, self.jitter, self.repeats = values.mean(), values.std(), len(values)

    @property
    def base_error(self) -> float:
        return self.jitter / math.sqrt(self.repeats) + self.epsilon * abs(self.base)

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        self.left -= 1
        self.bar.update()
        w = self.centre + self.units * (self.axes @ x if self.axes.size else x)
        try:
            result = self.loss(w)
        except (ArithmeticError, np.linalg.LinAlgError):  # an overflow, far out
            result = math.nan, x * math.nan
        try:
            value, gradient = float(result[0]), np.asarray(result[1], dtype=float)
        except (TypeError, ValueError, IndexError) as error:
            raise TypeError(f"loss must return a pair: value and gradient ({error})") from None
        if gradient.shape != x.shape:
            raise ValueError(f"loss must return a flat gradient, of shape {x.shape}")
        if abs(value) < 1e30 and float(np.float32(value)) != value:
            self.epsilon = 2.0**-52
        gradient = self.units * gradient
        return value - self.base, gradient @ self.axes if self.axes.size else gradient

    def along(self, points: Floats) -> tuple[Floats, Floats]:
        """The values and the gradients at the rows of ``points``."""
        values, gradients = zip(*map(self, points), strict=True)
        return np.array(values), np.array(gradients)

    def check_gradient(self, x: Floats) -> None:
        """Refuse a gradient whose integral from the centre to x is not the loss's rise."""
        x = x if self.slope * self.units @ x >= 0 else -x  # Downhill, the rise may cancel.
        self.noisy |= not np.array_equal(self(x)[1], self(x)[1], equal_nan=True)
        # The nodes of the midpoint rule. Minibatches need more, to average their noise.
        count = 30 + self.noisy * min(self.left // 40, 500)
        rises = np.array([self(x)[0] for _ in range(count if self.noisy else 1)])
        slopes = np.array([self(t * x)[1] @ x for t in (np.arange(count) + 0.5) / count])
        # Second differences hold the noise of minibatches, and the error of the midpoint rule.
        noise = math.sqrt((rises.var() + np.mean(np.diff(slopes, 2) ** 2) / 6) / count)
        doubt = MISMATCH * abs(slopes).mean() + 5 * math.hypot(noise, self.base_error)
        if abs(rises.mean() - slopes.mean()) > doubt:
            raise ValueError(
                f"loss must return its own gradient: along one line its values rise by"
                f" {rises.mean():.3g}, where its gradient implies {slopes.mean():.3g}"
            )

    def descend(self, start: Floats, scale: Any, spring: float = 0) -> tuple[float, Floats]:
        """The least K + spring |x|² / 2 that L-BFGS finds, and where. Scale 0 holds still."""

        def scaled(y: Floats) -> tuple[float, Floats]:
            value, gradient = self(x := start + scale * y)
            return value + spring * x @ x / 2, scale * (gradient + spring * x)

        stop = {"maxfun": min(self.left // 20, 1000) + 20, "ftol": 0, "gtol": 0}
        end = optimize.minimize(scaled, 0 * start, jac=True, method="L-BFGS-B", options=stop)
        return end.fun, start + scale * end.x
