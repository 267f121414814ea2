"""The promises that the package makes as a whole."""

import ast
import doctest
import importlib
import inspect
import itertools
import os
import pkgutil
import subprocess
import sys
from collections import Counter

import nbformat
import numpy as np
import pytest

import benchmarks.calls
import zlearn
from publishing.refresh import ROOT
from zlearn._jit import kernel

MOST_STATEMENTS = 10_602
PARTS = ["perceptron", "singular", "graphical", "rbm", "display"]
PUBLIC = {
    f"{part}.{name}": getattr(getattr(zlearn, part), name)
    for part in PARTS
    for name in getattr(zlearn, part).__all__
    if callable(getattr(getattr(zlearn, part), name))
}
FUNCTIONS = {name: value for name, value in PUBLIC.items() if inspect.isfunction(value)}


def imported_by(part):
    names = set()
    for path in (ROOT / "lib" / "zlearn" / part).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return names


def test_importing_loads_no_plotting_and_no_compiler():
    script = "import sys; from zlearn import *; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"matplotlib", "ipywidgets", "numba", "sympy", "sklearn"} & set(loaded)


@pytest.mark.parametrize(
    ("part", "also_forbidden"),
    [
        ("perceptron", ("zlearn.singular", "zlearn.graphical", "zlearn.rbm")),
        ("singular", ("zlearn.perceptron", "zlearn.graphical", "zlearn.rbm")),
        ("graphical", ("zlearn.perceptron",)),
        ("rbm", ("zlearn.perceptron",)),
    ],
)
def test_the_parts_depend_on_each_other_in_one_direction(part, also_forbidden):
    forbidden = ("matplotlib", "ipywidgets", "publishing", *also_forbidden)
    assert [name for name in imported_by(part) if name.startswith(forbidden)] == []


def test_a_kernel_runs_where_numba_has_nowhere_to_cache_it():
    scope = {}
    exec("def double(x):\n    return 2 * x", scope)
    assert kernel()(scope["double"])(21) == 42


def test_kernels_run_as_plain_python_when_numba_is_switched_off():
    script = (
        "from zlearn import perceptron as p; task = p.teacher_student(9, alpha=1, rng=0);"
        "print(len(p.version_space(task.inputs, task.labels)))"
    )
    plain = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    unchanged = np.random.SeedSequence(0)  # RESEED does not reach the other process
    task = zlearn.perceptron.teacher_student(9, alpha=1, rng=unchanged)
    corners = np.array(list(itertools.product([-1, 1], repeat=9)))
    expected = (task.labels * (corners @ task.inputs.T) > 0).all(axis=1).sum()
    assert int(subprocess.check_output([sys.executable, "-c", script], env=plain)) == expected


def test_the_changelog_and_the_citation_are_of_this_version():
    assert f"## {zlearn.__version__}" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    assert f"version: {zlearn.__version__}" in (ROOT / "CITATION.cff").read_text(
        encoding="utf-8"
    )


def test_every_public_function_has_an_example():
    parser = doctest.DocTestParser()
    assert [name for name, f in FUNCTIONS.items() if not parser.get_examples(f.__doc__)] == []


def test_every_public_function_is_timed():
    modules = pkgutil.iter_modules(benchmarks.calls.__path__, "benchmarks.calls.")
    calls = [getattr(importlib.import_module(module.name), "CALLS", {}) for module in modules]
    assert set(FUNCTIONS) - {name.split()[0] for table in calls for name in table} == set()


def nodes_of(path):
    if path.suffix == ".py":
        return ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    cells = nbformat.read(path, 4).cells
    return ast.walk(ast.parse("\n".join(c.source for c in cells if c.cell_type == "code")))


def test_every_public_function_is_executed_by_a_chapter_or_a_problem_sheet():
    nodes = [node for path in ROOT.glob("chapters/**/*.ipynb") for node in nodes_of(path)]
    used = {ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute)}
    for node in (node for node in nodes if isinstance(node, ast.ImportFrom)):
        used |= {f"{node.module.removeprefix('zlearn.')}.{alias.name}" for alias in node.names}
    # The build writes these two calls into the readers' copies of the chapters.
    assert set(FUNCTIONS) - used == {"display.check", "display.fold_outputs"}
    assert "gradient" in {node.arg for node in nodes if isinstance(node, ast.keyword)}


def test_a_class_name_has_one_meaning():
    nodes = (node for path in ROOT.glob("lib/**/*.py") for node in nodes_of(path))
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_library_does_not_grow():
    """Lower the limit when you can. To add a mechanism, first remove one."""

    def counts(node):
        is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        is_docstring = is_text and isinstance(node.value.value, str)
        is_import = isinstance(node, ast.Import | ast.ImportFrom)
        return isinstance(node, ast.stmt) and not (is_docstring or is_import)

    nodes = (node for path in ROOT.glob("lib/**/*.py") for node in nodes_of(path))
    assert sum(map(counts, nodes)) <= MOST_STATEMENTS


def test_the_examples_in_the_readme_run():
    flags = doctest.NORMALIZE_WHITESPACE
    result = doctest.testfile(
        str(ROOT / "README.md"), module_relative=False, encoding="utf-8", optionflags=flags
    )
    assert result.attempted > 0
    assert result.failed == 0
