import ast
import importlib
import json
import os
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core.dispatcher import Dispatcher

import filterd
from filterd.core.code_digest import dependencies

ROOT = Path(filterd.__file__).parents[1]
PACKAGE = {
    "__init__.py": "",
    "deep/__init__.py": "",
    "deep/constants.py": "STEP = 1\n",
    "middle.py": "from sample.deep import (\n    constants,\n)\nSTEP = constants.STEP\n",
    "unrelated.py": "",
    "top.py": """
from filterd.core.kernel import lean_kernel
from sample.middle import STEP

@lean_kernel
def step(numbers, at):
    return numbers[at] + STEP
""",
}
# The view is shorter than its array, so that reading past its end is harmless.
STEP = """
import json, numpy
from sample.top import step
try:
    answer = step(numpy.zeros(9, int)[:1], 1)
except IndexError:
    answer = "checked"
print(json.dumps([answer, "loaded" if step.stats.cache_hits else "compiled"]))
"""
# Each kernel sends Ctrl-C to its own process just before it returns.
INTERRUPTED = """
import json, signal, typing, numba, numpy
from filterd.core.kernel import kernel, lean_kernel

send = numba.types.ExternalFunction("raise", numba.int32(numba.int32))
SIGINT = int(signal.SIGINT)

class Pair(typing.NamedTuple):
    first: object
    second: object

@kernel
def array(numbers):
    send(SIGINT)
    return numbers.copy()

@kernel
def arrays(numbers):
    send(SIGINT)
    return numbers.copy(), numbers.copy()

@kernel
def named(numbers):
    send(SIGINT)
    return Pair(numbers.copy(), 1.0)

@lean_kernel
def lean(numbers):
    send(SIGINT)
    return len(numbers), numbers[0]

def outcome(function):
    try:
        return str(function(numpy.zeros(3)))
    except KeyboardInterrupt:
        return "interrupted"

signal.signal(SIGINT, signal.default_int_handler)
outcomes = [outcome(function) for function in (named, arrays, array, lean) * 2]
assert signal.getsignal(SIGINT) is signal.default_int_handler
print(json.dumps(outcomes))
"""
# Ctrl-C comes just as numba starts to compile.
INTERRUPTED_WHILE_COMPILING = """
import json, signal, numpy
from numba.core import event
from sample.top import step

seen = []

class Interrupter(event.Listener):
    def on_start(self, started):
        if not seen:
            seen.append("sent")
            signal.raise_signal(signal.SIGINT)
            seen.append("held")

    def on_end(self, ended):
        pass

signal.signal(signal.SIGINT, signal.default_int_handler)
event.register("numba:compiler_lock", Interrupter())
try:
    step(numpy.zeros(1, int), 0)
except KeyboardInterrupt:
    seen.append("ended late" if step.signatures else "ended early")
assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
print(json.dumps([*seen, step(numpy.zeros(1, int), 0)]))
"""


def run(folder, program, **settings):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1", **settings}
    result = subprocess.run(
        [sys.executable, "-c", program], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


@pytest.fixture
def package(tmp_path):
    (tmp_path / "sample/deep").mkdir(parents=True)
    for name, source in PACKAGE.items():
        (tmp_path / "sample" / name).write_text(source)
    return tmp_path / "sample"


def test_a_kernel_is_compiled_again_only_when_the_content_of_what_it_imports_changes(package):
    """This fails if numba no longer uses any of the private parts that core/kernel_cache.py overrides."""
    assert run(package.parent, STEP) == [1, "compiled"]
    assert run(package.parent, STEP, NUMBA_BOUNDSCHECK="1") == ["checked", "compiled"]
    (package / "unrelated.py").write_text("CHANGED = True\n")
    for path in package.rglob("*.py"):
        os.utime(path, (1e9, 1e9))
    assert run(package.parent, STEP) == [1, "loaded"]
    (package / "deep/constants.py").write_text("STEP = 2\n")
    os.utime(package / "deep/constants.py", (1e9, 1e9))
    assert run(package.parent, STEP) == [2, "compiled"]
    assert len(list(package.rglob("*.nbc"))) == 1


def test_a_cached_kernel_loads_without_the_compilers_library(package):
    program = "import json, sys, numpy, sample.top; sample.top.step(numpy.zeros(2, int), 1)\n"
    program += "print(json.dumps('numba.np.linalg' in sys.modules))"
    assert [run(package.parent, program) for _ in range(2)] == [True, False]


def test_the_quick_search_for_imports_finds_all_that_the_parser_does():
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "filterd").rglob("*.py")
    }
    for module, path in paths.items():
        imported = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                imported |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
            elif isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
        assert imported & paths.keys() <= dependencies(module), module


def test_ctrl_c_in_a_kernel_is_a_keyboard_interrupt_whatever_it_returns(tmp_path):
    (tmp_path / "interrupted.py").write_text(INTERRUPTED)
    assert run(tmp_path, "import interrupted") == ["interrupted"] * 8


def test_ctrl_c_while_compiling_waits_for_the_next_pass(package):
    assert run(package.parent, INTERRUPTED_WHILE_COMPILING) == ["sent", "held", "ended early", 1]


def test_every_kernel_holds_ctrl_c_back_or_returns_only_numbers():
    modules = [importlib.import_module(one.name) for one in pkgutil.walk_packages(filterd.__path__, "filterd.")]
    bare = {value for module in modules for value in vars(module).values() if isinstance(value, Dispatcher)}
    unguarded = [one for one in bare if "inline" not in one.targetoptions]
    assert unguarded
    for one in unguarded:
        returned = set(re.findall(r"\w+", str(one.py_func.__annotations__["return"])))
        assert one.targetoptions.get("_nrt") is False, f"{one.__name__} needs a decorator from filterd.core.kernel"
        assert returned <= {"None", "class", "int", "float", "bool", "tuple"}, f"{one.__name__} needs @kernel"
