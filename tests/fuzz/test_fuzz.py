"""The quick form of `python -m benchmarks.fuzz`, and proof that the runner notices each way to fail."""

import os
import signal
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from unittest.mock import patch

import pytest

from tests.fuzz import runner, targets

SEEDS = range(20)


@pytest.fixture(scope="module")
def new_process():
    """Other tests have loaded Unicode pages in this process, and have started threads, which a fork would not have."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        with patch.dict(os.environ, runner.ENVIRONMENT):
            process.submit(int).result()
        yield lambda function, *arguments: process.submit(function, *arguments).result()


@pytest.mark.parametrize("name", targets.TARGETS)
def test_finds_no_fault(new_process, name):
    faults = new_process(targets.faults, name, SEEDS)
    assert not faults, "\n\n".join(faults)


def spins(chance):
    runner.note("the input")
    sum(range(2**62))  # like a kernel, this never returns to the interpreter


def is_killed(chance):
    runner.note("the input")
    os.kill(os.getpid(), signal.SIGKILL)


def raises(chance):
    runner.note("the input")
    raise KeyError


@pytest.mark.parametrize(("target", "cause"), [(spins, "time limit"), (is_killed, "SIGKILL"), (raises, "KeyError")])
def test_a_fault_is_reported_with_its_input(new_process, target, cause):
    fault = new_process(runner.run_stream, target, 0, 0.5).fault
    assert cause in fault and "the input" in fault
