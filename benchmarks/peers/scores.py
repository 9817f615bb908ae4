"""From a score for every document to TREC's measures, by the code that measures filterd."""

from collections.abc import Mapping

import numpy as np

from benchmarks.corpora import Task
from filterd import api

Measures = dict[str, float]


def measures_above(task: Task, scores: Mapping[str, np.ndarray], threshold: float = -np.inf) -> Measures:
    """Measure the run of each topic's documents that score above the threshold."""
    run = {
        topic: {task.stream[at].id: float(own[at]) for at in np.flatnonzero(own > threshold)}
        for topic, own in scores.items()
    }
    return api.evaluate(task.qrels, run).overall


def measures_of_scores(task: Task, scores: Mapping[str, np.ndarray], threshold: float) -> Measures:
    """Return the measures of what is delivered, but the MAP of the whole ranking."""
    return measures_above(task, scores, threshold) | {"map": measures_above(task, scores)["map"]}
