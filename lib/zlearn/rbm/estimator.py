"""The restricted Boltzmann machine as a scikit-learn estimator."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit, softmax
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from zlearn._checks import Floats, Seed, one_of, positive_number, real_number, whole_number
from zlearn._progress import progress
from zlearn._tables import as_frame, as_table, listing
from zlearn.estimate import Estimate
from zlearn.rbm import _likelihood
from zlearn.rbm._machine import Machine, checked_machine, draw
from zlearn.rbm._persistent import Chains, train_epoch
from zlearn.rbm.annealing import annealed_log_partition
from zlearn.rbm.partition import can_enumerate, log_partition

EXACT_SAMPLING_TERMS = 2**26  # about a second
LEAST_EPOCHS, LEAST_STEPS = 10, 5000  # scikit-learn's epochs; the steps a short table needs
# The deviation of the first weights. They must start clear of the saddle point at zero.
PCD_SPREAD, EXACT_SPREAD = 0.2, 0.5


class RBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    r"""A restricted Boltzmann machine with 0/1 units, scored by its true log-likelihood.

    .. math:: P(v, h) = \exp(h \cdot W v + c \cdot v + b \cdot h) / Z

    Training maximises the mean of :math:`\log P(v)` minus ``sparsity`` times
    :math:`\sum |W_{ij}|`, and finds a local maximum. Data is a table of zeros and ones with
    one row an observation; anything else raises ValueError, naming the columns. Labelled
    columns must keep the labels and the order that they had in ``fit``.

    Parameters
    ----------
    n_components : int
        The number of hidden units.
    method : {"pcd", "exact"}
        Persistent contrastive divergence, or L-BFGS with the exact gradient. The second needs
        the states of the smaller layer times the units of the larger to be at most
        :math:`2^{24}`, and is quick up to about 12 units in the smaller layer.
    sparsity : float
        The strength of the penalty, which ``fit`` switches on once the weights have grown.
        With ``"exact"`` it makes some weights exactly zero. Try 0.001 to 0.01.
    learning_rate, batch_size, n_iter : float, int, int
        For ``"pcd"``: the step size, which falls to zero over the last quarter of ``fit``; the
        rows in a batch, which is also the number of chains; and the number of epochs. By
        default there are 10 epochs, or as many as make 5,000 steps if the table is short.
    n_init, max_iter, tol : int, int, float
        For ``"exact"``: the number of random starts, of which the best is kept; the limit on
        iterations of each; and the size of gradient at which it stops. If the best start does
        not converge, ``fit`` issues a ``ConvergenceWarning``.
    random_state : int, numpy.random.Generator or RandomState, optional
        The seed of training, of the estimate of :math:`\log Z` for a large machine, and of
        ``gibbs`` and ``sample`` when they are given no ``rng``.

    Attributes
    ----------
    components_ : array of shape (hidden, visible)
        The weights :math:`W`.
    intercept_visible_, intercept_hidden_ : arrays
        The biases :math:`c` and :math:`b`.
    n_iter_ : int
        The epochs, or iterations of L-BFGS, behind these parameters.

    Examples
    --------
    Two equally common patterns can be coded in log 2 = 0.69 nats each, and no fewer.

    >>> from zlearn import rbm
    >>> data = [[1, 1, 0, 0], [0, 0, 1, 1]] * 10
    >>> model = rbm.RBM(1, method="exact", random_state=0).fit(data)
    >>> round(model.score(data), 2)
    -0.69
    """

    def __init__(
        self,
        n_components: int = 16,
        *,
        method: str = "pcd",
        sparsity: float = 0.0,
        learning_rate: float = 0.1,
        batch_size: int = 10,
        n_iter: int | None = None,
        n_init: int = 3,
        max_iter: int = 15_000,
        tol: float = 1e-6,
        random_state: Seed | np.random.RandomState = None,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.sparsity = sparsity
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.n_iter = n_iter
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    @classmethod
    def from_parameters(
        cls, weights: ArrayLike, visible_bias: ArrayLike, hidden_bias: ArrayLike
    ) -> Self:
        """A fitted machine with these parameters, laid out as for :func:`log_partition`."""
        machine = checked_machine(weights, visible_bias, hidden_bias)
        model = cls(len(machine.hidden_bias))
        model.n_features_in_ = len(machine.visible_bias)
        return model._store(Machine(*map(np.copy, machine)), 0)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train from random weights on the rows of ``X``. ``y`` is ignored."""
        one_of("method", self.method, ("pcd", "exact"))
        data, rng = self._visible(X, reset=True), np.random.default_rng(self.random_state)
        self.__dict__.pop("components_", None)  # a fit that fails must not leave the last one
        self._chains: Chains | None = None
        self._stream: Any = None
        if self.method == "exact":
            return self._fit_exactly(data, rng)
        batches = -(-len(data) // whole_number("batch_size", self.batch_size))
        default = max(LEAST_EPOCHS, -(-LEAST_STEPS // batches))
        epochs = whole_number(
            "n_iter", default if self.n_iter is None else self.n_iter, least=0
        )
        return self._train(self._initial(data, PCD_SPREAD, rng), data, rng, epochs)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """One more epoch of persistent contrastive divergence, at the full rate and penalty."""
        if self.method != "pcd":
            raise ValueError(f"partial_fit needs method='pcd', not {self.method!r}: use fit")
        first = not hasattr(self, "components_")
        data, rng = self._visible(X, reset=first), np.random.default_rng(self.random_state)
        return self._train(
            self._initial(data, PCD_SPREAD, rng) if first else self._machine(), data, rng
        )

    def transform(self, X: Any) -> Floats:
        """P(h_i = 1 | v) = sigmoid(b + Wv), for each row v of ``X``."""
        return expit(self._machine().hidden_fields(self._visible(X)))

    def visible_probabilities(self, hidden: Any) -> Floats:
        """P(v_j = 1 | h) = sigmoid(c + hW), for each row h of ``hidden``."""
        machine, states = self._machine().swapped(), _binary("hidden", hidden)
        if states.shape[1] != (units := len(machine.visible_bias)):
            raise ValueError(f"hidden must have {units} columns, not {states.shape[1]}")
        return expit(machine.hidden_fields(states))

    def gibbs(self, X: Any, steps: int = 1, rng: Seed = None) -> NDArray[np.int64]:
        """The visible states after ``steps`` block Gibbs sweeps from each row of ``X``."""
        machine, rng = self._machine(), self._generator(rng)
        visible = self._visible(X).astype(np.float64)
        for _ in progress(range(whole_number("steps", steps)), "Gibbs sweeps"):
            visible, _ = machine.sweep(visible, rng)
        return visible.astype(np.int64)

    def sample(self, n_samples: int = 1, rng: Seed = None) -> NDArray[np.int64]:
        """Exact, independent visible states, up to about 64 by 20; beyond, use ``gibbs``."""
        machine, rng = self._machine(), self._generator(rng)
        size = whole_number("n_samples", n_samples)
        small, large = sorted(machine.weights.shape)
        if 2**small * large > EXACT_SAMPLING_TERMS:
            raise ValueError(
                f"a machine of {small} by {large} units is too large to sample exactly: "
                "use gibbs(X, steps) from rows of data"
            )
        listed = machine.smaller_visible()
        numbers = rng.choice(2**small, size, p=softmax(listed.log_marginals()))
        states = numbers[:, None] >> np.arange(small) & 1
        visible = states if listed is machine else draw(listed.hidden_fields(states), rng)
        return visible.astype(np.int64)

    def log_likelihood(self, X: Any) -> Estimate:
        """The mean of log P(v) over the rows of ``X``, in nats, with the error of log Z.

        The error is zero where :func:`log_partition` applies. For a larger machine log Z comes
        from :func:`annealed_log_partition`.
        """
        logs, error = self._log_probabilities(X)
        return Estimate(float(logs.mean()), error)

    def score_samples(self, X: Any) -> Floats:
        """log P(v) of each row of ``X``, in nats, with log Z as in ``log_likelihood``."""
        return self._log_probabilities(X)[0]

    def score(self, X: Any, y: Any = None) -> float:
        """The value of ``log_likelihood``, which a grid search maximises."""
        return self.log_likelihood(X).value

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags

    def _machine(self) -> Machine:
        check_is_fitted(self)
        return checked_machine(
            self.components_, self.intercept_visible_, self.intercept_hidden_
        )

    def _generator(self, rng: Seed) -> np.random.Generator:
        """The caller's generator, or else one stream that follows from ``random_state``."""
        if rng is not None:
            return np.random.default_rng(rng)
        if getattr(self, "_stream", None) is None:
            self._stream = np.random.default_rng(self.random_state)
        return self._stream

    def _store(self, machine: Machine, iterations: int) -> Self:
        self.components_, self.intercept_visible_, self.intercept_hidden_ = machine
        self._n_features_out, self.n_iter_ = len(machine.hidden_bias), iterations
        return self

    def _visible(self, X: Any, reset: bool = False) -> NDArray[np.bool_]:
        X = as_frame("X", X) if isinstance(X, Mapping) else X
        data = _binary("X", X)
        labels = list(X.columns) if hasattr(X, "columns") else None
        validate_data(self, X if labels else data, reset=reset, skip_check_array=True)
        # scikit-learn compares labels only if they are strings.
        if reset:
            self._labels = labels
        elif labels and labels != (fitted := getattr(self, "_labels", None) or labels):
            raise ValueError(
                f"X has the columns {listing(labels)}, but must have those of fit in the same "
                f"order: {listing(fitted)}"
            )
        return data

    def _log_probabilities(self, X: Any) -> tuple[Floats, float]:
        machine = self._machine()
        logs = machine.log_marginal(self._visible(X))
        if can_enumerate(machine.weights.shape):
            return logs - log_partition(*machine), 0.0
        log_z = annealed_log_partition(*machine, rng=np.random.default_rng(self.random_state))
        return logs - log_z.value, log_z.error

    def _initial(self, data: Any, spread: float, rng: np.random.Generator) -> Machine:
        """Random weights, with biases that keep the visible means near those of the data."""
        shape = whole_number("n_components", self.n_components), data.shape[1]
        # Beyond 64 units a layer, smaller weights keep each field the same size.
        weights = rng.normal(0, spread * min(1, 8 / np.sqrt(max(shape))), shape)
        mean = (data.sum(axis=0) + 0.5) / (len(data) + 1)
        return Machine(weights, logit(mean), np.zeros(shape[0])).uncentred(mean)

    def _train(
        self, machine: Machine, data: Any, rng: np.random.Generator, epochs: int | None = None
    ) -> Self:
        """A whole fit of ``epochs`` epochs, or by default one epoch of an open-ended fit."""
        rate = positive_number("learning_rate", self.learning_rate, 1e3, "try 0.1 or less")
        sparsity = real_number("sparsity", self.sparsity, least=0)
        size = min(whole_number("batch_size", self.batch_size), len(data))
        # A new chain has its hidden units midway between their states, and has seen no data.
        midway = np.append(np.zeros_like(machine.hidden_bias), 1).astype(np.float32)[None]
        fresh = Chains(midway, np.zeros(data.shape[1]), 0, rng)
        self._chains = chains = getattr(self, "_chains", None) or fresh
        chains.meet(data, size)
        rates = np.full(-(-len(data) // size), rate)
        if epochs is None:
            machine = train_epoch(machine, data, chains, rates, sparsity)
            return self._store(machine, getattr(self, "n_iter_", 0) + 1)
        for epoch in progress(range(epochs), "epochs"):
            # Cooling removes the noise of single batches. It lingers near zero, because the
            # shares of well separated modes respond to the slightest change of the weights.
            left = 1 - (epoch + np.arange(len(rates)) / len(rates)) / epochs
            cooled = rates * np.minimum(4 * left, 1) ** 2
            # Zero weights are a local optimum under any penalty, so let them grow first.
            penalty = sparsity * min(max(4 * (epoch + 1) / epochs - 1, 0), 1)
            machine = train_epoch(machine, data, chains, cooled, penalty)
        return self._store(machine, epochs)

    def _fit_exactly(self, data: Any, rng: np.random.Generator) -> Self:
        limits = whole_number("max_iter", self.max_iter), positive_number("tol", self.tol)
        starts = [
            self._initial(data, EXACT_SPREAD, rng)
            for _ in range(whole_number("n_init", self.n_init))
        ]
        sparsity = real_number("sparsity", self.sparsity, least=0)
        machine, result = _likelihood.best_fit(starts, data, sparsity, *limits)
        if not result.success:
            warnings.warn(
                f"L-BFGS stopped after {result.nit} iterations with the gradient above tol. "
                "Raise max_iter or tol, or set sparsity > 0 to keep the weights finite",
                ConvergenceWarning,
                stacklevel=3,
            )
        return self._store(machine, result.nit)


def _binary(name: str, data: Any) -> NDArray[np.bool_]:
    """A table of zeros and ones, every row of which is kept."""
    table = as_table(name, data)
    shape = getattr(data, "shape", None) or np.shape(data)
    if len(shape) == 1:
        raise ValueError(
            f"{name} has one dimension, but must have one row for each observation: "
            f"use [{name}] for a single observation"
        )
    if shape and shape[0] > len(table.values):
        raise ValueError(f"{name} has {shape[0] - len(table.values)} row(s) of NaN: drop them")
    ones = table.values == 1
    if (is_other := table.values != ones).any():
        found = listing(
            f"{table.names[j]!r} (holds {float(table.values[is_other[:, j].argmax(), j])})"
            for j in np.flatnonzero(is_other.any(axis=0))
        )
        raise ValueError(
            f"{name} must be binary, 0 or 1, but is not in column(s) {found}: threshold it, "
            f"as in {name} > 0.5, or put sklearn.preprocessing.Binarizer before the RBM"
        )
    return np.ascontiguousarray(ones)
