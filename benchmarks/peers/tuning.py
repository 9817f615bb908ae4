"""Choose the peers' open constants for each corpus, on the halves of its training set.

python -m benchmarks.peers.tuning [tuned] [logistic] [rocchio]

This is one pass of coordinate ascent on T11SU, from the peer's defaults. The best are kept in benchmarks/quality.py.
"""

import sys
from dataclasses import replace
from functools import cache

from sklearn.model_selection import ParameterGrid

from benchmarks.corpora import LABELLED, training_task
from benchmarks.peers.adaptive import Logistic, Rocchio
from benchmarks.peers.labelled import TunedSvm

# Constants that act on each other share a grid.
CHOICES = {
    "tuned": (TunedSvm(), [{"class_weight": (None, "balanced")}, {"cost": (0.3, 1.0, 3.0)}]),
    "logistic": (
        Logistic(),
        [
            {"cost": (3.0, 10.0, 30.0), "probability": (0.25, 0.33, 0.4)},
            {"class_weight": (None, "balanced")},
            {"prefixes_and_pairs": (False, True)},
        ],
    ),
    "rocchio": (
        Rocchio(),
        [
            {"opening": (0.05, 0.1, 0.2), "closing": (0.2, 0.4, 0.8)},
            {"negative_weight": (0.0, 0.25, 0.5)},
            {"background_weight": (0.0, 1.0)},
            {"prefixes_and_pairs": (False, True)},
        ],
    ),
}


def choose(peer, grids, task):
    @cache
    def utility(trial) -> float:
        reached = trial.measure(task)["T11SU"]
        print(f"  {reached:.4f} {trial}", flush=True)
        return reached

    for grid in grids:
        peer = max((replace(peer, **constants) for constants in ParameterGrid(grid)), key=utility)
    return peer


if __name__ == "__main__":
    for name in sys.argv[1:] or CHOICES:
        for corpus in LABELLED:
            print(f"{corpus}: {choose(*CHOICES[name], training_task(corpus))}")
