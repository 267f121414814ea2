"""The graph of cases that a search builds, and the proof that is read from it."""

from __future__ import annotations

from collections.abc import Hashable

from .germ import Germ
from .polyhedron import NO_ZERO, UNKNOWN, Pair
from .proof import Move, Split, Step


class Node:
    """Proven bounds on a pair. ``spent`` says that no more can be done for them."""

    def __init__(self) -> None:
        self.lower, self.upper, self.spent = UNKNOWN, NO_ZERO, False
        self.witness: Germ | None = None

    def lower_upper(self, upper: Pair, witness: Germ | None) -> None:
        if upper < self.upper:
            self.upper, self.witness = upper, witness


class Fork(Node):
    """A split, whose cases are made one at a time. They cover it once it is ``complete``."""

    def __init__(self, split: Split, germ: Germ | None = None) -> None:
        super().__init__()
        self.split, self.germ, self.pending = split, germ, iter(split.cases)
        self.cases: list[Case] = []
        self.complete = False


class Case(Node):
    """A chain of moves. It waits for a ``part`` to be settled, or ends in a ``fork``."""

    def __init__(self, opening: Move) -> None:
        super().__init__()
        self.opening = opening
        self.germ: Germ | None = None
        self.fork: Fork | None = None
        self.part: tuple[Germ, Case] | None = None
        self.part_lower, self.settled = UNKNOWN, False
        self.seen: set[Hashable] = set()
        self.steps: list[Step | Case] = []
        self.lower_step: Step | None = None
        self.upper_step: Step | None = None

    def record(self, lower: Pair, reason: str, upper: Pair) -> None:
        """Take note of the bounds that the present germ gives directly."""
        if lower == upper:
            text = "The Newton polyhedron gives {}, which is exact "
            text += f"because {reason}." if reason else "for monomials."
            self.lower_step = self.upper_step = Step(text, (upper,), continues=True)
            self.steps.append(self.lower_step)
        else:
            if upper < self.upper:
                text = "By the Newton polyhedron, this is at least as singular as {}."
                self.upper_step = Step(text, (upper,), continues=True)
                self.steps.append(self.upper_step)
            if lower > self.lower:
                text = "This is no more singular than {}" + (reason and f", because {reason}")
                self.lower_step = Step(text + ".", (lower,), continues=True)
                self.steps.append(self.lower_step)
        self.lower = max(self.lower, lower)
        self.lower_upper(upper, self.germ)


def written(root: Node) -> list[Step]:
    """The proof of a node's bounds. A case that recurs is numbered, and then cited."""
    labels: dict[Node, Step] = {}
    numbers: dict[Node, int] = {}

    def once(node: Node, germ: Germ | None) -> list[Step]:
        if node in labels:
            number = numbers.setdefault(node, len(numbers) + 1)
            labels[node].text = f"Call this problem {number}."
            return [Step(f"Up to the names of its variables, this is problem {number}.")]
        labels[node] = Step("", continues=True)
        if isinstance(node, Case):
            steps = chain(node)
            return [*steps[:2], labels[node], *steps[2:]]
        assert isinstance(node, Fork)
        renamed = Step("Renaming the variables gives {}.", (node.germ,))
        cases = [chain(case) for case in node.cases if case.steps]
        if not node.complete or len(cases) < len(node.cases):
            cases.append([Step("The search does not open the other cases.")])
        split = Step(node.split.text, node.split.values, cases=cases)
        return [*([] if node.germ in (None, germ) else [renamed]), labels[node], split]

    def chain(case: Case) -> list[Step]:
        steps = []
        for step in [*case.steps, *(case.part[1:] if case.part else ())]:
            if isinstance(step, Case):
                text = "One part shares no variable with the rest."
                steps.append(Step(text, cases=[once(step, None)]))
            elif not _is_superseded(case, step):
                steps.append(step)
        if case.part:
            steps.append(Step("So this case is no more singular than {}.", (case.lower,)))
        return steps + once(case.fork, case.germ) if case.fork else steps

    return chain(root) if isinstance(root, Case) else once(root, None)


def _is_superseded(case: Case, step: Step) -> bool:
    if not (step.continues and step.values and isinstance(step.values[0], Pair)):
        return False
    return (step, step.values[0]) not in [
        (case.lower_step, case.lower),
        (case.upper_step, case.upper),
    ]
