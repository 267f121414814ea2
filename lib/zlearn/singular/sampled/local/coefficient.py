"""The local learning coefficient (Lau, Furman, Wang, Murfet and Wei, 2025).

Their estimate is our *reading*. We sample it with momentum, where they use SGLD, and by default
we go on to its limit.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from zlearn._checks import Seed, positive_number, real_array, real_number, whole_number
from zlearn._progress import progress
from zlearn.estimate import Estimate
from zlearn.singular.sampled.local._geometry import align, find_edge, rays
from zlearn.singular.sampled.local._ladder import Ladder, difference
from zlearn.singular.sampled.local._langevin import BIAS, LangevinChain, means
from zlearn.singular.sampled.local._loss import CentredLoss, LossWithGradient

CONVERGED = 0.02  # a relative error, or below a value of 1/2 an absolute one of half this


class Reading(NamedTuple):
    """β times the mean rise of the loss, at one β and one radius, with its noise."""

    beta: float
    radius: float
    value: float
    error: float


@dataclass(frozen=True)
class LocalCoefficient(Estimate):
    """A local learning coefficient or one reading of it, and the evidence behind it.

    ``error`` covers the noise and, for a limit, any rise that the readings do not exclude.
    ``readings`` lists them, with radii in the weights' own units: the root mean square, if a
    limit gave each weight its own. ``with_n`` is how far the reading moves when β is multiplied
    by 4, and ``with_radius`` how far it moved at the last widening, which is twofold for one
    reading. ``converged`` says that ``error`` is within 2%, and ``calls`` counts those made.
    """

    readings: tuple[Reading, ...]
    with_n: Estimate
    with_radius: Estimate
    converged: bool
    calls: int


def local_coefficient(
    loss: LossWithGradient,
    centre: Any,
    n: float,
    *,
    beta: float | None = None,
    radius: float | None = None,
    extrapolate: bool = True,
    calls: int | None = None,
    rng: Seed = None,
) -> LocalCoefficient:
    r"""Estimate the learning coefficient λ of ``loss`` at ``centre``, or take one reading.

    ``loss(w)`` returns the mean negative log-likelihood L and its gradient at a flat vector,
    and may draw a new minibatch at each call. ``n`` is the sample size. The *reading* at an
    inverse temperature β and a radius r, in the weights' own units, is

    .. math:: \beta\, \mathbb{E}[L(w) - L(\text{centre})] \quad \text{under} \quad
        e^{-\beta L(w) - |w - \text{centre}|^2 / 2r^2} .

    **One reading** is returned if you give ``beta``, ``radius`` or ``extrapolate=False``; they
    default to n / log n and 1. Any centre has one, so this is what to plot through training. At
    a minimum it counts half the directions that β resolves within r, and on a slope it may be
    negative. In devinterp it is the estimate at ``nbeta=beta``, ``localization=1 / radius**2``
    and no weight decay, as ``lr`` tends to 0. Like any chain, ours can miss a far basin.

    **The limit** λ at the centre itself is returned otherwise: that of the readings as β grows
    and r shrinks. Neither the units of the weights nor a constant in the loss matter. It is the
    λ of this very function, so a converged fit to noisy data is usually regular, whatever the
    truth is. If the centre is slightly off the minimum, or minibatches hide that, β stays near
    n / log n, and finer structure is not seen. With up to 500 weights and no minibatches, λ is
    at least half the Hessian's rank, and is just that if the minima nearby form a manifold.
    With more weights, directions far flatter than all the rest can go uncounted. A minimum so
    shallow that differences of the gradient cannot show its curvature may be refused.

    ``calls`` caps the calls of ``loss``; the default falls from 200,000 to 20,000 as the
    weights grow from 2,500 to 25,000. Raises ``ValueError`` if the gradient is not that of the
    loss, or if the limit is asked at a centre that is no minimum.

    Examples
    --------
    A product of two 6 by 6 matrices that should be zero has λ = 13.5, where d/2 = 36.

    >>> import numpy as np
    >>> from zlearn import singular
    >>> def loss(w):
    ...     A, B = w.reshape(2, 6, 6)
    ...     E = B @ A
    ...     return np.sum(E**2) / 2, np.ravel([B.T @ E, E @ A.T])
    >>> found = singular.local_coefficient(loss, np.zeros(72), 10_000, calls=15_000, rng=0)
    >>> abs(found.value - 13.5) < 4 * found.error < 6
    True
    >>> tight = singular.local_coefficient(loss, np.zeros(72), 10_000, radius=0.03, rng=0)
    >>> tight.value < 1  # The spring hides nearly every direction.
    True

    A PyTorch model takes a few lines, and is left as it was::

        import copy
        import torch

        def loss_and_centre(model, x, y):
            twin = copy.deepcopy(model).eval()
            weights = [p for p in twin.parameters() if p.requires_grad]
            flat = torch.nn.utils.parameters_to_vector(weights).detach()

            def loss(w):
                torch.nn.utils.vector_to_parameters(torch.tensor(w).to(flat), weights)
                value = ((twin(x) - y) ** 2).sum() / (2 * len(x))
                parts = torch.autograd.grad(value, weights)
                return value.item(), torch.cat([p.flatten() for p in parts]).cpu().numpy()

            return loss, flat.cpu().numpy()

    So does a JAX function of a tree of weights::

        import jax.flatten_util

        def loss_and_centre(mean_loss, tree):
            centre, unflatten = jax.flatten_util.ravel_pytree(tree)
            return jax.jit(jax.value_and_grad(lambda w: mean_loss(unflatten(w)))), centre
    """
    if not callable(loss):
        raise TypeError("loss must be a function that returns the mean loss and its gradient")
    if not (centre := real_array("centre", centre, ndim=1)).size:
        raise ValueError("centre must hold at least one weight")
    n = real_number("n", n, least=3, why="it is the sample size")
    wants_limit = extrapolate and beta is None and radius is None
    beta = n / math.log(n) if beta is None else positive_number("beta", beta)
    radius = 1.0 if radius is None else positive_number("radius", radius)
    default = int(np.clip(5e8 / centre.size, 20_000, 200_000))
    calls = whole_number("calls", default if calls is None else calls, least=1000)
    with progress(None, "local coefficient", calls) as bar, np.errstate(all="ignore"):
        centred, rng = CentredLoss(loss, centre, calls, bar), np.random.default_rng(rng)
        found, readings, changes = (
            _limit(centred, beta, rng) if wants_limit else _reading(centred, beta, radius, rng)
        )
    converged = bool(found.error <= CONVERGED * max(abs(found.value), 0.5))
    return LocalCoefficient(
        found.value, found.error, readings, *changes, converged, calls - centred.left
    )


Findings = tuple[Estimate, tuple[Reading, ...], tuple[Estimate, Estimate]]


def _limit(loss: CentredLoss, beta: float, rng: np.random.Generator) -> Findings:
    ladder = Ladder(loss, beta, rng)
    limit, changes = ladder.limit(), ladder.changes()
    limit = limit if ladder.near.is_stationary else ladder.displaced(limit, *changes)
    unit = math.sqrt(np.mean(loss.units**2))
    chains = (chain for _, chain in sorted(ladder.chains.items()))
    readings = tuple(
        Reading(float(c.beta), float(c.radius * unit), *vars(c.mean()).values()) for c in chains
    )
    return limit, readings, changes


def _reading(
    loss: CentredLoss, beta: float, radius: float, rng: np.random.Generator
) -> Findings:
    """The mean of up to four chains, whose disagreement shows a basin that traps them."""
    reach = max(radius, find_edge(loss, rng)[0]) if loss.noisy else radius  # above the noise
    loss.check_gradient(reach * rays(loss, 1, rng)[0])
    align(loss, radius)
    chains = [  # With under 4,000 calls each, they would do little but warm up.
        LangevinChain(loss, beta, radius, rng) for _ in range(np.clip(loss.left // 4000, 1, 4))
    ]
    others = [LangevinChain(loss, *at, rng) for at in [(beta / 4, radius), (beta, radius / 2)]]
    while True:  # Double every run, until the noise is below the bias or the calls run out.
        spare = loss.left // (len(chains) + 2)
        for chain in chains + others:
            chain.run(min(max(len(chain.energies), 5 * chain.span + 50), spare))
        values, errors = means(chains)
        variance = max(np.mean(errors**2), np.var(values) * 4 / 3) / len(chains)
        value, noise = float(values.mean()), math.sqrt(variance)
        if noise < BIAS * max(abs(value), 0.5) or loss.left < len(chains[0].energies) / 2 + 200:
            break
    bias = BIAS * min(abs(value), loss.size / 2)
    found = Estimate(value, math.hypot(noise, bias, beta * loss.base_error))
    with_n, with_radius = (difference(found, chain.mean()) for chain in others)
    return found, (Reading(beta, radius, found.value, found.error),), (with_n, with_radius)
