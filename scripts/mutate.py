"""Makes one small fault at a time in the rules and the assessment, and sees if a test notices.

    python -m scripts.mutate --only rules/medicines tests/mapping/test_supplies.py > report.txt
    python -m scripts.mutate --again report.txt tests/mapping/test_medicines.py

Each line of the report is `killed` or `survived`, the place, the code and its replacement. Faults
are made in the memory of a forked process, so no file changes, and a test that starts another
process sees none. mutmut leaves out module constants, which is what most of our thresholds are.
"""

import argparse
import ast
import copy
import gc
import os
import random
import re
import signal
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from importlib.machinery import SourceFileLoader
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from types import CodeType, FunctionType
from typing import NamedTuple

import pytest
from _pytest.runner import runtestprotocol

from scripts.processes import ROOT

SOURCES = [
    *sorted(ROOT.glob("fhir_mapping/rules/*.py")),
    *(ROOT / f"fhir_mapping/{name}.py" for name in ("predictors", "prescriptions", "hindsight")),
    *(ROOT / f"fhir_mapping/{name}.py" for name in ("units", "dates", "family", "demographics")),
    *sorted(ROOT.glob("cds_service/assessment/*.py")),
]
OPTIONS = ["-qqx", "--assert=plain", "--tb=no", "--capture=no", "-p", "no:cacheprovider"]
OPTIONS += ["--disable-plugin-autoload", "-o", "addopts=--import-mode=importlib"]
SLOWEST_TEST = 0.25  # CPU seconds while traced; slower ones are left out
ENDLESS = 30  # CPU seconds

OPERATORS = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}
OPERATORS |= {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult}
FUNCTIONS = {"min": "max", "max": "min", "any": "all", "all": "any"}
NOT_LOGIC = re.compile(r"assert |raise |if TYPE_CHECKING|(strict|frozen|kw_only|gc|maxsize)=")


class Mutant(NamedTuple):
    path: Path
    parents: tuple[ast.AST, ...]  # from the module inwards
    old: ast.AST
    new: ast.AST

    def __str__(self) -> str:
        place = f"{self.path.relative_to(ROOT)}:{self.old.lineno}:{self.old.col_offset}"
        return f"{place}\t{ast.unparse(self.old)}\t{ast.unparse(self.new)}"

    def compiled(self) -> CodeType:
        """Alters the shared tree, so it is only for a forked process."""
        new = ast.copy_location(self.new, self.old)
        for field, value in ast.iter_fields(self.parents[-1]):
            if value is self.old:
                setattr(self.parents[-1], field, new)
            elif isinstance(value, list) and self.old in value:
                value[value.index(self.old)] = new
        return compile(self.parents[0], str(self.path), "exec")


def altered(node: ast.AST, **fields: object) -> ast.AST:
    twin = copy.copy(node)
    vars(twin).update(fields)
    return twin


def is_name(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) is str and " " not in node.value


def faults(node: ast.AST, parent: ast.AST) -> Iterator[ast.AST]:
    if node is getattr(parent, "test", None) and not isinstance(node, ast.BoolOp):
        yield ast.Constant(True)
    if node is getattr(parent, "test", None):
        yield ast.Constant(False)
    if node in getattr(parent, "ifs", ()) and not isinstance(node, ast.BoolOp):
        yield ast.Constant(True)
    match node:
        case ast.Compare(ops=ops):
            for i, op in enumerate(ops):
                if type(op) in OPERATORS:
                    yield altered(node, ops=[*ops[:i], OPERATORS[type(op)](), *ops[i + 1 :]])
        case ast.BinOp(op=op) if type(op) in OPERATORS:
            yield altered(node, op=OPERATORS[type(op)]())
        case ast.BoolOp(values=values):
            for value in values:
                rest = [each for each in values if each is not value]
                yield altered(node, values=rest) if len(rest) > 1 else rest[0]
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value)):
            yield ast.Constant(value + 1)
        case ast.Constant(value=float(value)):
            yield ast.Constant(round(value * 1.02, 12) or 1.0)
        case ast.Name(id=name) if name in FUNCTIONS:
            yield altered(node, id=FUNCTIONS[name])
        case ast.Continue():
            yield ast.Break()
        case ast.Tuple(elts=items) if len(items) > 1 and all(map(is_name, items)):
            for item in items:
                yield altered(node, elts=[each for each in items if each is not item])
        case ast.Call(args=items) if len(items) > 1 and all(map(is_name, items[1:])):
            for item in filter(is_name, items):
                yield altered(node, args=[each for each in items if each is not item])


def mutants(path: Path, *parents: ast.AST) -> Iterator[Mutant]:
    parent = parents[-1]
    types = getattr(parent, "annotation", None), getattr(parent, "returns", None)
    for node in ast.iter_child_nodes(parent):
        if node not in types and not NOT_LOGIC.match(ast.unparse(node)):
            yield from (Mutant(path, parents, node, new) for new in faults(node, parent))
            yield from mutants(path, *parents, node)


def uses_of_private(path: Path, statement: ast.stmt) -> list[int]:
    """The lines that read a constant, if no other module can."""
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]) if name.startswith("_"):
            lines = enumerate(path.read_text().splitlines(), 1)
            return [number for number, line in lines if re.search(rf".\b{name}\b", line)]
    return []


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def passes(tests: list[pytest.Item]) -> bool:
    return not any(
        report.failed
        for test, following in zip_longest(tests, tests[1:])
        for report in runtestprotocol(test, log=False, nextitem=following)
    )


def runs_once(function: ast.AST) -> bool:
    """Whether a cache may hold what it made."""
    return function.name == "__init__" or "cache" in str(
        [*map(ast.unparse, function.decorator_list)]
    )


class Run:
    """A pytest plugin that traces the tests once, then gives each mutant those that reach it."""

    def __init__(self, chosen: list[Mutant]) -> None:
        self.chosen = chosen
        self.files = set(map(str, SOURCES))
        self.reached_by = defaultdict(set)  # (file, line) -> tests, with None for importing
        self.current = None
        sys.settrace(self.trace)  # before any conftest.py imports the sources

    def trace(self, frame, event, _):
        if frame.f_code.co_filename not in self.files:
            return None
        self.reached_by[frame.f_code.co_filename, frame.f_lineno].add(self.current)
        return self.trace

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        sys.settrace(None)
        if session.testsfailed or not passes(session.items):
            pytest.exit("the tests must pass without a mutant")
        self.functions = [
            each
            for each in gc.get_objects()
            if type(each) is FunctionType and each.__code__.co_filename in self.files
        ]
        self.quick = [test for test in session.items if self.time_traced(test) < SLOWEST_TEST]
        print(f"{len(self.quick)} of {len(session.items)} tests are quick enough", file=sys.stderr)
        gc.freeze()
        unchanged = self.chosen[0]._replace(new=self.chosen[0].old)
        if not all(forked(way, unchanged, self.quick) for way in (self.patch, import_afresh)):
            pytest.exit("the tests must pass in a forked process")
        for mutant in self.chosen:
            print(f"{'survived' if self.survives(mutant) else 'killed'}\t{mutant}", flush=True)
        return True

    def time_traced(self, test: pytest.Item) -> float:
        self.current, start = test, sum(os.times()[:4])
        sys.settrace(self.trace)
        passes([test])
        sys.settrace(None)
        return sum(os.times()[:4]) - start

    def reaching(self, path: Path, lines: Iterable[int]) -> set[pytest.Item | None]:
        return set().union(*(self.reached_by[str(path), line] for line in lines))

    def survives(self, mutant: Mutant) -> bool:
        path, parents, old, _ = mutant
        statement = [each for each in (*parents, old) if isinstance(each, ast.stmt)][-1]
        functions = [each for each in parents if isinstance(each, ast.FunctionDef)]
        reaching = self.reaching(path, range(statement.lineno, old.end_lineno + 1))
        on_import = None in reaching or not functions or statement in functions  # a default
        if not (on_import or any(map(runs_once, functions))):
            return forked(self.patch, mutant, [test for test in self.quick if test in reaching])
        reaching = self.reaching(path, uses_of_private(path, statement))
        tests = [test for test in self.quick if None in reaching or test in reaching]
        return forked(import_afresh, mutant, tests or self.quick)

    def patch(self, mutant: Mutant, tests: list[pytest.Item]) -> bool:
        """The quick way, for a fault inside a function: its code is swapped where it stands."""
        codes = {(c.co_qualname, c.co_firstlineno): c for c in codes_in(mutant.compiled())}
        for function in self.functions:
            code = function.__code__
            if code.co_filename == str(mutant.path) and "<locals>" not in code.co_qualname:
                function.__code__ = codes[code.co_qualname, code.co_firstlineno]
        return passes(tests)


def import_afresh(mutant: Mutant, tests: list[pytest.Item]) -> bool:
    """The slow way, for a fault in what runs on import."""
    code, usual = mutant.compiled(), SourceFileLoader.get_code
    SourceFileLoader.get_code = lambda loader, name: (
        code if loader.path == str(mutant.path) else usual(loader, name)
    )
    for name in sys.modules.keys() - {"cds_service.server.monitoring"}:  # it registers metrics
        if name.startswith(("fhir_mapping", "cds_service", "tests")):
            del sys.modules[name]
    files = dict.fromkeys(str(test.path) for test in tests)
    return not pytest.main([*OPTIONS, *files], [Only({test.nodeid for test in tests})])


class Only:
    def __init__(self, ids: set[str]) -> None:
        self.ids = ids

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [test for test in items if test.nodeid in self.ids]


def forked(way: Callable[..., bool], mutant: Mutant, tests: list[pytest.Item]) -> bool:
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    try:
        signal.setitimer(signal.ITIMER_PROF, ENDLESS)
        os.dup2(silence := os.open(os.devnull, os.O_WRONLY), 1)
        os.dup2(silence, 2)
        os._exit(not way(mutant, tests))
    finally:
        os._exit(1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tests", nargs="+", help="the test files to run")
    parser.add_argument("--only", default="", help="mutate the files with this in their path")
    parser.add_argument("--again", type=Path, help="try only the survivors of this report")
    arguments = parser.parse_args()
    paths = [path for path in SOURCES if arguments.only in str(path)]
    chosen = [each for path in paths for each in mutants(path, ast.parse(path.read_text()))]
    if arguments.again:
        report = set(arguments.again.read_text().splitlines())
        chosen = [each for each in chosen if f"survived\t{each}" in report]
    if not chosen:
        parser.error("no mutant matches")
    random.Random(0).shuffle(chosen)  # so that a run cut short is a fair sample
    print(f"{len(chosen)} mutants", file=sys.stderr)
    with TemporaryDirectory() as scratch:  # a forked process does not clear up
        os.environ["PYTEST_DEBUG_TEMPROOT"] = scratch
        return pytest.main([*OPTIONS, *arguments.tests], [Run(chosen)])


if __name__ == "__main__":
    sys.exit(main())
