"""What a few calls tell before any sampling: units, a radius, a β, and bounds on λ.

The *degree* of K at a radius is x · ∇K / K, which by Euler's theorem is that of the Taylor
terms that rule there. The *edge* is the radius at which the leading terms give way.

By the splitting lemma each curved direction adds 1/2 to λ. The flat ones add nothing if the
minimum is Morse-Bott: if a move along the curved ones always brings the loss back to zero.
"""

import math

import numpy as np
from scipy import linalg

from zlearn._checks import Floats
from zlearn.singular.sampled.local._loss import CentredLoss

DENSE = 500  # the most weights for which the Hessian is worth its cost
RADII = np.exp(np.sinh(np.linspace(-3.6, 3.6, 19)))  # from 1e-8 to 1e8, closest near 1
HIGHEST = 0.3  # the share of a polynomial that its highest terms have at its edge
BEND = 0.15  # the relative change of degree at the edge of any other loss
FELT = 30.0  # a direction surely counts once β K rises this much along it, within the radius
UNSEEN = 0.1  # a slope or an error that moves β K by less than this does not show in a reading
# A true curvature is the same over this many times the step, to within this share.
LONGER_STEP, SAME_CURVATURE = 5, 0.1
RAYS = 8  # directions in one probe of K; more cost calls, and fewer give noisy units


class Neighbourhood:
    """Where the ladder starts, and how far it must and may go. Changes the loss's coordinates.

    Attributes
    ----------
    radius, beta
        Those of rung (0, 0), in units that put the edge at 1.
    rise, degree, top_degree
        The size of K at that radius, its degree there, and that of its highest terms.
    curvatures, bounds
        The Hessian's positive eigenvalues, and the least and the greatest λ that they allow.
    needed, coldest, is_stationary
        The β at which every direction is felt; that at which the centre's slope, or the doubt
        about its loss, would show; and whether the first comes before the second.
    """

    def __init__(self, loss: CentredLoss, beta: float, rng: np.random.Generator) -> None:
        inner, outer = choose_units(loss, rng)
        self.degree, self.top_degree = max((inner + outer) / 2, 2), outer
        loss.check_gradient(rays(loss, 1, rng)[0])

        # Further inside the edge the highest terms have a smaller share. That is safer, but it
        # takes a greater β to feel them, which only the Hessian's axes and ample calls afford.
        share = HIGHEST if loss.size > DENSE else np.clip(600 / loss.left, 0.03, HIGHEST)
        self.radius = (share / HIGHEST) ** (1 / (outer - inner or math.inf))
        self.rise = probe(loss, self.radius * rays(loss, RAYS, rng))[0] or 1
        curvatures = keep_to_basin(loss, align(loss, 1))
        self.curvatures = curvatures[curvatures > 0]

        weakest = min([share * self.rise / loss.size, *self.curvatures * self.radius**2])
        self.needed = FELT / weakest
        slope = np.linalg.norm(loss.slope * loss.units) * self.radius
        # Even an exact centre is cooled only 10¹³ times further, for the sake of rounding.
        self.coldest = UNSEEN / max(slope, 10 * loss.base_error, 1e-14 / self.needed)
        self.is_stationary = bool(self.coldest > self.needed)
        counts = self.is_stationary or all(curvatures)  # A slope can bend flat directions.
        self.bounds = bounds(loss, curvatures * counts, self.radius, outer, rng)
        if inner < 1.98 and not loss.noisy:  # A cusp |x|^p adds 1 / p, not 1/2.
            self.bounds[1] += (1 / inner - 1 / 2) * np.sum(curvatures == 0)
        # The noise of minibatches grows with β, while a wider spring reaches the same limit.
        quiet = max(loss.size / (20 * loss.jitter), 300) if loss.jitter else math.inf
        self.beta = min(self.needed, max(beta, self.coldest), quiet)


def rays(loss: CentredLoss, count: int, rng: np.random.Generator) -> Floats:
    """Rows with entries near ±1: a product of normal ones would have too long a tail."""
    shape = count, loss.size
    return rng.choice([-1.0, 1.0], shape) * rng.uniform(0.7, 1.3, shape)


def probe(loss: CentredLoss, points: Floats) -> tuple[float, Floats]:
    """The mean size of K at ``points``, and the terms of x · ∇K, less K's linear part."""
    values, gradients = loss.along(points)
    slope = loss.slope * loss.units * (not loss.noisy)  # One minibatch's slope is mere noise.
    return float(abs(values - points @ slope).mean()), points * (gradients - slope)


def find_edge(loss: CentredLoss, rng: np.random.Generator) -> tuple[float, float, float]:
    """The radius where K's leading Taylor term gives way, and its degree on either side."""
    points = rays(loss, 2 if loss.size > DENSE else 6, rng)
    # A rise is trusted at ten times this noise, of minibatches and of rounding.
    noise = loss.jitter / 2 + 100 * loss.epsilon * abs(loss.base)
    rows: list[tuple[float, float, float]] = []
    for radius in RADII:
        rise, terms = probe(loss, radius * points)
        degree = abs(terms.sum(axis=1)).mean() / rise
        if not rise < 1e100 or rows and rows[-1][2] < (1 - BEND) * rows[0][2]:
            break
        if not rows and degree < 0.5:  # The values differ by more than the gradient explains.
            noise = max(noise, rise)
        elif rise > 10 * noise:
            rows.append((math.log(radius), math.log(rise), degree))
    logs, rises, degrees = np.array(rows or [(0, 0, 2)]).T
    inner, outer, bend = degrees[0], degrees[-1], abs(degrees / degrees[0] - 1)
    if bend.max() < BEND:  # A homogeneous K has no edge: take a rise of one nat.
        return math.exp(np.interp(0, rises, logs)), inner, inner
    # A polynomial's degree rises, and settles at its highest.
    if outer > max((1 + BEND) * inner, degrees.max() - 1) and abs(outer - degrees[-2]) < 0.1:
        shares = rises[-1] + round(outer) * (logs - logs[-1]) - rises
        return math.exp(np.interp(math.log(HIGHEST), np.minimum(shares, 0), logs)), inner, outer
    # A degree that rises must get halfway, or balanced units would move the edge ever inwards.
    halfway = max(BEND, min(degrees.max() - inner, 4) / (2 * inner))
    return math.exp(np.interp(halfway, np.maximum.accumulate(bend), logs)), inner, inner


def choose_units(loss: CentredLoss, rng: np.random.Generator) -> tuple[float, float]:
    """Rescale the weights to put the edge at radius 1, where all take a like part in K."""
    reserve = 0.8 * loss.left  # for sampling
    # Each round finds the edge, and then evens the shares. A round that changes little is last.
    for rounds_left in reversed(range(6)):
        edge, inner, outer = find_edge(loss, rng)
        loss.units = unbalanced = loss.units * edge
        for _ in range(8 if rounds_left and loss.left > reserve else 0):
            terms = probe(loss, rays(loss, RAYS, rng))[1]
            shares = np.ma.masked_invalid(np.log(np.mean(terms**2, axis=0)) / 2)
            excess = (shares - np.ma.median(shares)).filled(0)
            if np.mean(excess**2) < 0.5:  # That much is chance.
                break
            loss.units = loss.units * np.exp(-np.clip(excess / 3, -1, 1))  # as if of degree 3
        if loss.units is unbalanced and (0.1 < edge < 10 or loss.left < reserve):
            break
    return inner, outer


def align(loss: CentredLoss, radius: float) -> Floats:
    """Count x along the Hessian's axes. Returns their curvatures, or 0 where none is sure."""
    if loss.noisy or loss.size > min(DENSE, loss.left / 10):  # It takes 3 calls a weight.
        return np.zeros(loss.size)
    # Central differences. Their step, and so their error, is a power of the precision.
    step, eye, slope = radius * loss.epsilon**0.4, np.eye(loss.size), loss.slope * loss.units
    hessian = np.nan_to_num(loss.along(step * eye)[1] - loss.along(-step * eye)[1]) / (2 * step)
    curvatures, axes = np.linalg.eigh((hessian + hessian.T) / 2)
    step *= LONGER_STEP  # A kink, or a higher power, then gives another curvature.
    again = np.vecdot(loss.along(step * axes.T)[1] - slope, axes.T) / step
    flat = ~np.isclose(again, curvatures, rtol=SAME_CURVATURE, atol=0)
    # Nor is a true one as small as the differences' errors, of rounding and of truncation.
    typical = abs(loss(radius * np.linspace(0.7, 1.3, loss.size))[1]).max() / radius
    rounding = np.linalg.norm(hessian - hessian.T, 2)
    flat |= abs(curvatures) <= 3 * rounding + 30 * typical * loss.epsilon**0.8
    # Degenerate directions tend to follow the weights, so keep as near to those as can be.
    projection = axes[:, flat] @ axes[:, flat].T
    axes[:, flat] = linalg.qr(projection, pivoting=True)[0][:, : flat.sum()]
    loss.axes = loss.axes if flat.all() else axes
    # Nor does it count if the centre's slope outweighs it over a tenth of the radius.
    return np.where(flat | (curvatures < 10 * np.linalg.norm(slope) / radius), 0, curvatures)


def keep_to_basin(loss: CentredLoss, curvatures: Floats) -> Floats:
    """Shorten each curved axis until K is positive 4 units along it. Returns the curvatures.

    However shallow its basin, a curved direction has a minimum at the centre.
    """
    least = np.linalg.norm(loss.slope * loss.units)  # At this curvature the slope takes over.
    for j in np.flatnonzero(curvatures):
        ends = np.outer([-4, 4], np.arange(loss.size) == j)
        while loss.along(ends)[0].min() < -loss.base_error and curvatures[j] > least:
            loss.axes[:, j], curvatures[j] = loss.axes[:, j] / 2, curvatures[j] / 4
    return curvatures


def bounds(
    loss: CentredLoss,
    curvatures: Floats,
    radius: float,
    degree: float,
    rng: np.random.Generator,
) -> Floats:
    """The least and the greatest λ that the Hessian allows."""
    curved, point = curvatures > 0, rays(loss, 1, rng)[0]
    rise, residue = abs(loss(point)[0]), math.inf
    if curved.any() and not curved.all():
        # Move along the flat axes as far as leaves the highest terms 1% of their size, and
        # then descend along the curved ones.
        start = point * ~curved * radius * 0.01 ** (1 / max(degree, 4))
        residue = abs(loss.descend(start, np.where(curved, np.sqrt(rise / curvatures), 0))[0])
    is_morse_bott = residue + loss.base_error < 1e-13 * rise  # zero, but for rounding
    return np.array([curved.sum(), curved.sum() if is_morse_bott else loss.size]) / 2
