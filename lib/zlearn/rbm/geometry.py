"""The dimension of the model: by the rank of its Jacobian, and by slicing the cube.

Both follow Cueto, Morton and Sturmfels (2010), "Geometry of the restricted Boltzmann machine".
Here ranks are taken modulo a prime, and slicings are found by local search.
"""

from dataclasses import dataclass

import numpy as np
from flint import nmod_mat
from numpy.typing import NDArray

from zlearn._checks import Seed, whole_number
from zlearn._progress import progress
from zlearn.rbm._machine import cube

Integers = NDArray[np.int64]

PRIME = 2**31 - 1  # products of two residues fit in 64 bits
# At these sizes the ranks take seconds.
MAX_PARAMETERS, MAX_CUBE, MAX_SLICINGS = 1500, 8, 64


def _ceiling(visible: int, hidden: int) -> int:
    """No dimension exceeds the number of parameters, or that of the simplex."""
    return min(visible * hidden + visible + hidden, 2**visible - 1)


def _jacobian(states: Integers, activations: np.ndarray) -> list[list[int]]:
    """Rows (1, v) ⊗ (1, activations): the derivatives of log P(v), and a column for log Z."""
    ones = np.ones((len(states), 1), np.int64)
    blocks = np.hstack([ones, activations])[:, :, None] * np.hstack([ones, states])[:, None]
    return blocks.reshape(len(states), -1).tolist()


def dimension(n_visible: int, n_hidden: int) -> int:
    """The dimension of the set of visible distributions, from an exact Jacobian rank.

    The Jacobian of log P(v) is rational in the exponentials of the parameters. Its rank at a
    point modulo a prime is at most its generic rank, which is at most the number of
    parameters and at most ``2**n_visible - 1``. A rank is returned only if it meets that
    ceiling, so each answer is proved; otherwise the call raises RuntimeError.

    Parameters
    ----------
    n_visible, n_hidden : int
        The sizes of the layers, with at most 1,500 parameters in all.

    Examples
    --------
    >>> from zlearn import rbm
    >>> rbm.dimension(4, 2), rbm.dimension(4, 3)
    (14, 15)
    """
    n, k = whole_number("n_visible", n_visible), whole_number("n_hidden", n_hidden, least=0)
    if (parameters := n * k + n + k) > MAX_PARAMETERS:
        raise ValueError(
            f"n_visible={n} and n_hidden={k} give {parameters} parameters, but the exact rank "
            f"is limited to {MAX_PARAMETERS}: choose smaller layers"
        )
    rng = np.random.default_rng(0)
    for count in (parameters + 20, 2 * parameters + 20, 5 * parameters + 20):
        # A few more rows than columns usually have the rank of all 2**n.
        states = (
            cube(n).astype(np.int64) if 2**n <= 2 * count else rng.integers(2, size=(count, n))
        )
        odds = np.tile(rng.integers(1, PRIME, k), (len(states), 1))
        for column in states.T:
            odds = odds * np.where(column[:, None], rng.integers(1, PRIME, k), 1) % PRIME
        if (odds != PRIME - 1).all():
            inverses = [[pow(1 + t, -1, PRIME) for t in row] for row in odds.tolist()]
            activations = odds * np.array(inverses, np.int64) % PRIME
            if nmod_mat(_jacobian(states, activations), PRIME).rank() - 1 == _ceiling(n, k):
                return _ceiling(n, k)
    raise RuntimeError(f"no point was found that proves the dimension for {n} by {k} units")


@dataclass(frozen=True)
class TropicalDimension:
    """The best slicings of the cube that a search found, and what they prove.

    Attributes
    ----------
    lower, upper : int
        Bounds on the dimension of the tropical model, and on that of the model itself.
    weights, hidden_bias : arrays of int
        Slicing i keeps the corners v with ``weights[i] @ v + hidden_bias[i] > 0``. Together
        they attain ``lower``.

    Examples
    --------
    >>> from zlearn import rbm
    >>> result = rbm.tropical_dimension(3, 1)
    >>> result.lower, result.upper, result.exact
    (7, 7, True)
    """

    lower: int
    upper: int
    weights: Integers
    hidden_bias: Integers

    @property
    def exact(self) -> bool:
        """Whether the bounds meet."""
        return self.lower == self.upper

    @property
    def dimension(self) -> int | None:
        """The dimension if it is proved, and otherwise None."""
        return self.lower if self.exact else None


def tropical_dimension(
    n_visible: int, n_hidden: int, *, trials: int = 2000, rng: Seed = 0
) -> TropicalDimension:
    """The dimension by the tropical construction of Cueto, Morton and Sturmfels.

    As the parameters grow, each hidden unit becomes a hyperplane that slices the cube of
    visible states, and the Jacobian becomes a matrix of zeros and ones. Its largest rank over
    all slicings, less 1, is the dimension of the tropical model and a lower bound on that of
    the model. The search starts from Hamming balls about the words of a greedy code, then
    moves one hyperplane at a time. It can stop short of the ceiling, because no slicings reach
    it or because it missed them; ``exact`` is then false.

    Parameters
    ----------
    n_visible, n_hidden : int
        The sizes of the layers: at most 8 and 64.
    trials : int
        The largest number of moves.
    rng : int or numpy.random.Generator
        The seed of the search.

    Examples
    --------
    The balls of the Hamming code tile the 7-cube, so 15 hidden units fill the simplex.

    >>> from zlearn import rbm
    >>> rbm.tropical_dimension(7, 15).dimension
    127
    """
    n = whole_number("n_visible", n_visible, 1, MAX_CUBE, "use rbm.dimension")
    k = whole_number("n_hidden", n_hidden, 0, MAX_SLICINGS, "use rbm.dimension")
    trials, rng = whole_number("trials", trials, least=0), np.random.default_rng(rng)
    states, ceiling = cube(n).astype(np.int64), _ceiling(n, k)

    def matrix(planes: Integers) -> list[list[int]]:
        return _jacobian(states, states @ planes[:, :-1].T + planes[:, -1] > 0)

    planes = _hamming_balls(states, k)
    rank = nmod_mat(matrix(planes), PRIME).rank() - 1
    for _ in progress(range(trials), "slicing"):
        if rank == ceiling:
            break
        moved = planes.copy()
        moved[rng.integers(k)] = _random_plane(states, rng)
        if (new := nmod_mat(matrix(moved), PRIME).rank() - 1) >= rank:
            planes, rank = moved, new
    return TropicalDimension(rank, ceiling, planes[:, :-1], planes[:, -1])


def _hamming_balls(states: Integers, count: int) -> Integers:
    """Planes (weights, bias) that cut off balls of radius 1, each adding most new corners."""
    normals = 2 * (2 * states - 1)
    planes = np.column_stack([normals, 3 - 2 * states.sum(axis=1)])
    inside = normals @ states.T + planes[:, -1:] > 0
    uncovered, chosen = np.ones(len(states), np.int64), []
    for _ in range(count):
        chosen.append(int(np.argmax(inside @ uncovered)))
        uncovered[inside[chosen[-1]]] = 0
    return planes[chosen]


def _random_plane(states: Integers, rng: np.random.Generator) -> Integers:
    """Even weights and an odd bias, so that no corner lies on the plane."""
    n = states.shape[1]
    normal = 2 * rng.choice([-1, 1], n) * rng.integers(1, rng.integers(2, n + 3), n)
    return np.append(normal, 1 - rng.choice(states @ normal))
