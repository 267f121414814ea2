"""The share of known thresholds proved, and the time taken, beside the Newton bound."""

import os
import random
import statistics
import time
from collections.abc import Iterator, Sequence

import sympy

from benchmarks.harness import Row
from benchmarks.published_cases import published_cases
from benchmarks.threshold_cases import DISGUISES, Case, disguised, known_cases, scrambled
from zlearn import singular

MOST_TERMS = 1500


def measured(job: str, cases: Sequence[Case | None], seconds: float) -> Row:
    """A case that is None, or that the engine refuses as too large, counts as not exact."""
    times, exact, wrong, newton_right = [], 0, 0, 0
    for _, f, amplitude, lam, theta in filter(None, cases):
        start = time.process_time()
        try:
            found = singular.rlct(f, amplitude=amplitude, seconds=seconds)
        except ValueError as error:
            if "too large" in str(error):
                continue
            raise
        times.append(time.process_time() - start)
        exact += found.exact
        wrong += not found.lower <= lam <= found.upper or found.theta not in (None, theta)
        newton_right += singular.newton_bound(f, amplitude=amplitude) == (lam, theta)
    note = (
        f"{exact} of {len(cases)} exact ({exact / len(cases):.0%}), {wrong} wrong, "
        f"{len(cases) - len(times)} too long to try, worst {max(times):.1f} s; "
        f"the Newton polyhedron alone is right on {newton_right}, unproved"
    )
    return Row(f"Threshold, {job}: median s", statistics.median(times), note=note)


def published(seconds: float = 30) -> Iterator[Row]:
    """A row for each model that is slow or not exact, and one for the whole set."""
    times, exact, wrong = [], 0, 0
    for name, model, truth, options, lam, theta in published_cases():
        start = time.process_time()
        found = singular.learning_coefficient(model, truth, seconds=seconds, **options)
        times.append(time.process_time() - start)
        exact += found.exact
        wrong += not found.lower <= lam <= found.upper or (
            found.exact and theta not in (None, found.theta)
        )
        if times[-1] > 2 or not found.exact:
            note = "exact" if found.exact else f"{found.lower} to {found.upper}, for {lam}"
            yield Row(f"Threshold, {name}: s", times[-1], note=note)
    note = f"{exact} of {len(times)} exact ({exact / len(times):.0%}), {wrong} wrong"
    yield Row("Threshold, published models: median s", statistics.median(times), note=note)


def random_problem(draw: random.Random) -> tuple[sympy.Expr | list[sympy.Expr], dict]:
    """A sparse polynomial or ideal in 2 to 5 variables, most kinds with terms that cancel."""
    names = sympy.symbols(f"x:{draw.choice([2, 3, 3, 3, 4, 4, 5])}")

    def sparse(terms: int, low: int, high: int) -> sympy.Expr:
        degrees = (draw.randint(low, high) for _ in range(terms))
        monomials = dict.fromkeys(sympy.Mul(*draw.choices(names, k=k)) for k in degrees)
        return sum(draw.choice([1, 1, -1, -1, 2, -2, 3]) * m for m in monomials)

    kinds = [
        lambda: sparse(draw.randint(3, 6), 2, 5),
        lambda: [sparse(draw.randint(2, 3), 2, 4) for _ in range(draw.randint(2, 3))],
        lambda: sympy.expand(sparse(3, 1, 3) ** 2 + sparse(2, 3, 6)),
        lambda: sympy.expand(sparse(2, 1, 3) ** 2 + sparse(2, 2, 3) ** 2),
        lambda: sparse(2, 1, 3) ** 2 * sparse(3, 1, 3),
        lambda: sparse(3, 2, 3) ** 2 - sparse(2, 2, 3) ** 3,
    ]
    return draw.choice(kinds)(), {
        "amplitude": draw.choice(names) ** draw.choice([0, 0, 0, 0, 1, 2]),
        "nonnegative": draw.sample(names, draw.choice([0, 0, 0, 0, 1, 2])),
    }


def at_random(count: int = 1000, seconds: float = 2) -> Row:
    """No answer is known here, so this shows only how often the search ends."""
    draw, times, exact = random.Random(int(os.environ.get("SEED", 2027))), [], 0
    for f, options in (random_problem(draw) for _ in range(count)):
        start = time.process_time()
        exact += singular.rlct(f, seconds=seconds, **options).exact
        times.append(time.process_time() - start)
    note = f"{exact} of {count} exact ({exact / count:.0%})"
    return Row("Threshold, drawn at random: median s", statistics.median(times), note=note)


def run() -> Iterator[Row]:
    cases = known_cases()
    yield measured("known cases", cases, seconds=10)
    yield from published()
    yield at_random()
    dense = [scrambled(case, random.Random(case.name)) for case in cases]
    yield measured("disguised, dense linear", dense, seconds=10)
    for kinds in [*([kind] for kind in DISGUISES[1:-1]), DISGUISES[:-1]]:
        # Alternate cases, and a short budget, keep the run brief.
        hidden = [
            disguised(case, kinds, random.Random(case.name), MOST_TERMS) for case in cases[::2]
        ]
        job = "disguised, " + (kinds[0] if len(kinds) == 1 else "five ways at once")
        yield measured(job, hidden, seconds=3)
