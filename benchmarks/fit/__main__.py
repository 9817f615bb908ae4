"""Fit every constant of filterd/learning/tuned.py on halves of the training sets, and write it there.

python -m benchmarks.fit [--search [NAME...]]

The prior's coefficients are fitted by gradient, and each kind of topic is reported as fitted and as left out of the
fit. `--search` first tries each of the other constants a step up and down, which takes some hours.
"""

import argparse
import re
from pathlib import Path

from benchmarks.fit import feedback, prior
from benchmarks.fit.worlds import CORPORA, World
from filterd.learning import tuned

OF_TERM_VECTORS = ["TERM_VECTOR_RIDGE", "ENCODED_WHITENING", "LATENT_WHITENING"]
OF_REGRESSION = [name for name in vars(tuned) if name.endswith("_VARIANCE")] + [
    "APPROVAL_WEIGHT",
    "EXPLORATION",
    "INFORMATION_POWER",
]
SEARCHED = [name for name in vars(tuned) if name.isupper() and name not in prior.NAMES]

STEP = 1.5
LEAST_GAIN = 0.002  # less is noise


def all_worlds():
    standard = [World(corpus, half) for corpus in CORPORA for half in (0, 1)]
    unusual = [World(corpus, size=size) for corpus in CORPORA for size in (0, 300)]
    return standard + unusual + [World(corpus, encoder=False) for corpus in CORPORA if corpus != "sogou-zh"]


def cases_in(worlds):
    return [case for world in worlds for case in prior.cases_of(world)]


def merit(name, worlds):
    if name == "TRUSTED_EXAMPLES":
        return feedback.from_many_examples([world for world in worlds if world.name == "standard"])
    if name in OF_REGRESSION:
        return feedback.utilities([world for world in worlds if world.name == "standard"])
    for world in worlds if name in OF_TERM_VECTORS else ():
        world.prepare()
    return prior.fit(cases_in(worlds))


def search(name, worlds):
    best, best_merit = getattr(tuned, name), merit(name, worlds)
    for factor in (STEP, 1 / STEP):
        while True:
            setattr(tuned, name, type(best)(float(f"{best * factor:.2g}")))
            own = merit(name, worlds)
            print(f"{name} = {getattr(tuned, name)}: {own:.4f}, against {best_merit:.4f} for {best}", flush=True)
            if own < best_merit + LEAST_GAIN:
                break
            best, best_merit = getattr(tuned, name), own
    setattr(tuned, name, best)
    for world in worlds if name in OF_TERM_VECTORS else ():
        world.prepare()


def write():
    path = Path(tuned.__file__)
    line = re.compile(r"^([A-Z_]+) = (?:\(.*\)|\S+)", re.MULTILINE)
    path.write_text(line.sub(lambda found: f"{found[1]} = {getattr(tuned, found[1])}", path.read_text()))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--search", nargs="*", choices=SEARCHED, metavar="NAME", help="by default, all of them")
    searched, worlds = parser.parse_args().search, all_worlds()
    for name in [] if searched is None else searched or SEARCHED:
        search(name, worlds)
    prior.fit(cases_in(worlds))
    cases = cases_in(worlds)  # the neighbours depend on the coefficients
    prior.fit(cases)
    write()
    print("As fitted: T11SU (recall, share of silent topics)")
    prior.report(cases, [case.margins() for case in cases])
    feedback.utilities([world for world in worlds if world.name == "standard"])
    feedback.from_many_examples([world for world in worlds if world.name == "standard"])
    print("With each kind of topic left out of the fit of the prior's coefficients")
    prior.report(cases, prior.left_out(cases))


if __name__ == "__main__":
    main()
