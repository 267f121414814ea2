"""Best-first branch and bound (Land and Doig, 1960) over the charts of a resolution.

Resolution of singularities (Hironaka, 1964) would blow up until every chart is monomial. This
search stops as soon as its bounds meet, always works on the case whose lower bound holds the
answer down, and is not sure to end. docs/threshold-engine.md proves each of its moves.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from operator import attrgetter
from typing import NamedTuple

from zlearn._progress import progress

from . import cases, coordinates
from .adapted import adapted
from .bounds import first_bounds, is_monomial, lower_bound, upper_bound
from .budget import Budget, TooHard, limited, spend
from .equations import NO_POINT, is_inhabited, solve_equations
from .germ import Germ
from .nodes import Case, Fork, Node, written
from .parts import independent_part, with_monomial_for
from .polyhedron import NO_ZERO, UNKNOWN, Pair
from .proof import Move, Split, Step
from .slices import sliced
from .symmetry import fingerprint
from .tidy import tidy

_DEEPEST_NESTING = 200
# The whole ideal is searched alone for this much work, and then a smaller one gets this many
# times as much. Most searches end early, and a hard one is quicker on fewer generators.
_HEAD_START, _SMALLER_SHARE = 300_000, 3


class Bounds(NamedTuple):
    """Every point of the base of ``witness`` is at least as singular as ``upper``."""

    lower: Pair
    upper: Pair
    steps: list[Step]
    witness: Germ | None = None


def resolve(
    start: Move | Split, budget: Budget, known: Pair = UNKNOWN, enough: Pair = NO_ZERO
) -> Bounds:
    """Bounds on a pair, with their proof.

    It also ends if the upper bound falls to ``known``, or the lower rises to ``enough``.
    """
    opening, first = list[Step](), Bounds(UNKNOWN, NO_ZERO, [])
    if isinstance(start, Move):
        with limited(10**6):
            first = Bounds(*first_bounds(start.germ))
        with budget.portion(budget.work / 2), suppress(TooHard):
            if move := adapted(start.germ):
                start, opening = move, [Step(start.text, start.values)]
    root = Case(start) if isinstance(start, Move) else Fork(start)
    whole, fewer = Search(shear_first=True), Search(shear_first=False)
    # The searches of smaller ideals, by their numbers of generators, give lower bounds only.
    smaller: dict[int, Case] = {}
    used: dict[Node, float] = defaultdict(float, {root: -_HEAD_START})
    with budget.portion(budget.work) as left:
        for _ in progress(count(), "search steps"):
            below = max([root, *smaller.values()], key=attrgetter("lower"))
            best, before = min(enough, root.upper), left.work
            working: list[Node] = [root]
            if isinstance(start, Move) and (used[root] > 0 or root.spent):
                working += _on_fewer(smaller, start.germ, best)
            working = [node for node in working if not node.spent]
            if left.exhausted or max(known, first.lower, below.lower) >= best or not working:
                break
            node = min(working, key=used.__getitem__)
            (whole if node is root else fewer).advance(node, best)
            used[node] += (before - left.work) / (1 if node is root else _SMALLER_SHARE)
    proofs = [opening + written(node) for node in dict.fromkeys([root, below])]
    if first.lower > below.lower or first.upper < root.upper:
        proofs.append(first.steps)
    several = [Step("Separate arguments give the bounds.", cases=proofs)]
    lower, upper = max(first.lower, below.lower), min(first.upper, root.upper)
    return Bounds(lower, upper, several if proofs[1:] else proofs[0], root.witness)


def _on_fewer(smaller: dict[int, Case], germ: Germ, best: Pair) -> list[Case]:
    """The search of the fewest generators of low order that may have the pair ``best``."""
    ranked = sorted(germ.generators, key=attrgetter("order"))
    for size in range(int(min(best.lam, len(ranked))) + 1, len(ranked)):
        if size not in smaller and ranked[size - 1].order < ranked[size].order:
            kept = germ.but(generators=tuple(ranked[:size]))
            smaller[size] = Case(
                Move(kept, "Leaving generators out can only make this more singular.")
            )
        if size in smaller and smaller[size].upper >= best:
            return [smaller[size]]
    return []


@dataclass
class Search:
    """A graph of cases, in which those that differ only by names are one node.

    The order of its rules affects whether a search ends, but never what it proves. Each order
    settles some published models that the other does not.
    """

    shear_first: bool
    _forks: dict[Hashable, Fork] = field(default_factory=dict)
    _parts: dict[Hashable, Case] = field(default_factory=dict)
    _path: set[Node] = field(default_factory=set)

    def advance(self, node: Node, best: Pair) -> bool:
        """Take one step below ``node``, unless none could raise a bound under ``best``."""
        best = min(best, node.upper)
        if node.spent or node.lower >= best or node in self._path:
            return False
        self._path.add(node)
        try:
            if len(self._path) > _DEEPEST_NESTING:
                raise TooHard
            spend(5)
            if isinstance(node, Fork):
                node.spent = not self._advance_fork(node, best)
            elif isinstance(node, Case):
                node.spent = not self._advance_case(node, best)
        except TooHard:
            node.spent = True
        finally:
            self._path.remove(node)
        return True

    def _advance_fork(self, fork: Fork, best: Pair) -> bool:
        ranked = sorted(fork.cases, key=lambda case: max(case.lower, fork.lower))
        urgent = [case for case in ranked if fork.complete or case.lower <= fork.lower]
        moved = any(self.advance(case, best) for case in urgent)
        if not moved and not fork.complete:
            # If making a case fails, the fork is given up while still incomplete.
            move, moved = next(fork.pending, None), True
            fork.complete = move is None
            fork.cases += [Case(move)] if move else []
        for case in fork.cases:
            fork.lower_upper(case.upper, case.witness)
        if fork.complete:
            least = min((case.lower for case in fork.cases), default=NO_ZERO)
            fork.lower = max(fork.lower, least)
        return moved

    def _advance_case(self, case: Case, best: Pair) -> bool:
        if case.fork:
            moved = self.advance(case.fork, best)
            case.lower = max(case.lower, case.fork.lower)
            case.lower_upper(case.fork.upper, case.fork.witness)
            return moved
        if case.germ is None:
            self._arrive(case, case.opening)
        elif case.part:
            self._advance_part(case, case.germ, *case.part)
        else:
            self._act(case, case.germ)
        return True

    def _advance_part(self, case: Case, germ: Germ, part: Germ, node: Case) -> None:
        """Bound a germ from below through a part of it, until the part is settled."""
        moved = self.advance(node, NO_ZERO)
        if node.lower == node.upper:
            case.part, case.part_lower = None, UNKNOWN
            case.steps.append(node)
            text = "That part has {}, so any monomial with the same pair can take its place."
            self._arrive(
                case, Move(with_monomial_for(germ, part, node.upper), text, (node.upper,))
            )
        elif node.lower > case.part_lower:
            model = tidy(with_monomial_for(germ, part, node.lower))[0]
            case.lower, case.part_lower = max(case.lower, lower_bound(model)[0]), node.lower
        elif not moved:
            raise TooHard

    def _arrive(self, case: Case, move: Move) -> None:
        """Record a move, then tidy and bound the germ that it leads to."""
        spend(150)
        if move.text:
            case.steps.append(Step(move.text, move.values))
        if move.germ.zero:
            case.germ = move.germ
            return
        germ, notes = tidy(move.germ)
        case.germ = germ
        if notes or move.shows_result:
            how = f"After {' and '.join(notes)}, we have" if notes else "We have"
            case.steps.append(Step(how + " {}.", (germ,), continues=True))
        if (inhabited := is_inhabited(germ)) is False:
            case.fork = Fork(NO_POINT)
        else:
            upper = upper_bound(germ)
            lower, reason = (upper, "") if is_monomial(germ) else lower_bound(germ)
            case.record(lower, reason, upper if inhabited else NO_ZERO)
            case.settled = lower >= upper

    def _act(self, case: Case, germ: Germ) -> None:
        if case.settled:
            raise TooHard
        action: Move | Split | None
        if germ.zero:
            action = solve_equations(germ)
        else:
            # Rewritings can undo each other, so none is tried twice on one germ.
            state = frozenset(germ.polys), germ.small
            action = None if state in case.seen else _rewriting(germ, self.shear_first)
            action = action or cases.find_zeros(germ)
            case.seen.add(state)
        if isinstance(action, Move):
            return self._arrive(case, action)
        if action is None and (part := independent_part(germ)):
            opening = Case(Move(part, "On its own:"))
            case.part = part, self._parts.setdefault(fingerprint(part, {})[0], opening)
            return
        # A root remembers where it came from, which a fingerprint does not show.
        key = object() if germ.zero or germ.roots else fingerprint(germ, {})[0]
        if key not in self._forks:
            self._forks[key] = Fork(action or cases.blow_up(germ), germ)
        case.fork = self._forks[key]


def _rewriting(germ: Germ, shear_first: bool) -> Move | Split | None:
    """The first rule that applies. One that is too costly is passed over."""
    spend(len(germ.polys) ** 2 / 2)
    plain = coordinates.straighten, cases.find_zeros
    for rule in (
        coordinates.normal_crossing,
        coordinates.deepest_point,
        sliced,
        coordinates.unfold,
        *((coordinates.shear, *plain) if shear_first else (*plain, coordinates.shear)),
        coordinates.complete_square,
        cases.settle_coefficient,
    ):
        with suppress(TooHard):
            if action := rule(germ):
                return action
    return None
