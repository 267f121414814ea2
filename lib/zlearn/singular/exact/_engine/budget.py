"""Limits on work. A count decides ordinary cases, so that load cannot change a result."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

# A unit of work is meant to be about a microsecond.
_LARGEST_OPERATION = 400_000
_WORK_A_SECOND = 500_000
_LEAST_TO_READ = 150_000
_BETWEEN_CLOCK_READINGS = 500
# WebAssembly has no clock of CPU time.
_clock = getattr(time, "thread_time", time.monotonic)


class TooHard(Exception):
    """This branch is given up: an operation is too large, or the budget has run out."""


@dataclass
class Budget:
    """The work that is left, and the CPU time at which to stop whatever is left."""

    work: float
    deadline: float = math.inf
    largest: float = _LARGEST_OPERATION

    @classmethod
    def of(cls, seconds: float) -> "Budget":
        # The margin is for the operation under way when the time runs out.
        work, deadline = seconds * _WORK_A_SECOND, _clock() + 0.9 * seconds
        return cls(work, deadline, max(_LARGEST_OPERATION, work / 15))

    @contextmanager
    def for_reading(self) -> Iterator[None]:
        """A fifth of the work, or more if that is very little, for one attempt at a proof."""
        deadline = max(self.deadline, _clock() + _LEAST_TO_READ / _WORK_A_SECOND)
        with limited(work := max(self.work / 5, _LEAST_TO_READ), deadline) as part:
            try:
                yield
            finally:
                self.work -= min(work - part.work, max(self.work, 0) / 5)

    @contextmanager
    def portion(self, work: float) -> Iterator["Budget"]:
        """Charge the block to this budget, and let it use at most ``work``."""
        with limited(work, self.deadline, self.largest) as part:
            try:
                yield part
            finally:
                self.work = -1 if _clock() > self.deadline else self.work - (work - part.work)

    @property
    def exhausted(self) -> bool:
        return self.work < 0


_current: ContextVar[Budget] = ContextVar("budget")


@contextmanager
def limited(
    work: float, deadline: float = math.inf, largest: float = _LARGEST_OPERATION
) -> Iterator[Budget]:
    """Charge all work in the block to a new budget. ``deadline`` is a time of ``_clock``."""
    budget = Budget(work, deadline, largest)
    token = _current.set(budget)
    try:
        yield budget
    finally:
        _current.reset(token)


def spend(work: float, at_worst: float = 0) -> None:
    """Pay for an operation before it starts, since FLINT cannot be interrupted."""
    budget = _current.get(None) or Budget(math.inf)
    if max(work, at_worst) > budget.largest:
        raise TooHard
    is_time_to_look = budget.work % _BETWEEN_CLOCK_READINGS < work
    budget.work = -1 if is_time_to_look and _clock() > budget.deadline else budget.work - work
    if budget.work < 0:
        raise TooHard


def affordable(work: float) -> bool:
    """Pay for an optional operation, unless it is too large."""
    if work <= _LARGEST_OPERATION:
        spend(work)
    return work <= _LARGEST_OPERATION
