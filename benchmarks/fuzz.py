"""Fuzz the tokeniser, the rules and the readers, with bounds checks. The targets are in tests/fuzz.

python -m benchmarks.fuzz [TARGET...] --minutes 10
python -m benchmarks.fuzz TARGET --seed 1234 --minutes 0    # repeat one failing stream
"""

import argparse
import itertools
import os
import random
import sys

from tests.fuzz.runner import CASES_A_STREAM, ENVIRONMENT

SHOWN_FAULTS = 10  # of each target; the rest are only counted


def main() -> int:
    os.environ.update(ENVIRONMENT, NUMBA_BOUNDSCHECK="1")  # before numba and numpy are imported
    from tests.fuzz.targets import TARGETS, streams

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"default: all of {', '.join(TARGETS)}")
    parser.add_argument("--minutes", type=float, default=10, help="CPU minutes for each target (default: 10)")
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="the first one (default: random)")
    options = parser.parse_args()
    if unknown := set(options.targets).difference(TARGETS):
        parser.error(f"no target {min(unknown)}; there are {', '.join(TARGETS)}")

    failed = False
    for name in options.targets or TARGETS:
        cpu_seconds, faults = 0.0, 0
        for stream in streams(name, itertools.count(options.seed)):
            cpu_seconds += stream.cpu_seconds
            faults += stream.fault is not None
            if stream.fault and faults <= SHOWN_FAULTS:
                print(f"{name} --seed {stream.seed} {stream.fault}\n", flush=True)
            if cpu_seconds >= 60 * options.minutes:
                break
        cases = CASES_A_STREAM * (stream.seed - options.seed + 1)
        print(
            f"{name}: {cases:,} cases in {cpu_seconds / 60:.1f} CPU minutes, seeds {options.seed} to {stream.seed}, "
            f"{faults} failed",
            flush=True,
        )
        failed |= faults > 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
