"""TREC's measures, under trec_eval's names where it has them."""

import itertools
import re
from bisect import bisect_right
from collections.abc import Mapping
from statistics import fmean

from msgspec import Struct

from filterd.offline.trec.spelling import as_in_a_run, plain_name

DEPTH = 1000
CUTOFFS = (5, 10, 15, 20, 30, 100, 200, 500, 1000)
RECALL_LEVELS = tuple(tenths / 10 for tenths in range(11))
COUNTS = ("num_ret", "num_rel", "num_rel_ret")

_LOWEST_UTILITY = -0.5

Measures = dict[str, float]


class Evaluation(Struct):
    overall: Measures  # sums of the counts, and means of the rest
    topics: dict[str, Measures]
    unjudged: list[str]  # the run's topics that the qrels lack


def evaluate(qrels: Mapping[str, Mapping[str, int]], run: Mapping[str, Mapping[str, float]]) -> Evaluation:
    """Measure every topic of the qrels, also those for which the run has nothing.

    >>> overall = evaluate({"t": {"a": 1, "b": 1}}, {"t": {"a": 0.9, "c": 0.8}}).overall
    >>> overall["map"], overall["T11U"], overall["T11SU"]
    (0.5, 1.0, 0.5)
    """
    unclaimed = {plain_name(topic): topic for topic in run if topic not in qrels}
    unjudged = set(run).difference(qrels)
    topics = {}
    for topic in sorted(qrels, key=_natural_order):
        name = topic if topic in run else unclaimed.get(plain_name(topic), topic)
        unjudged.discard(name)
        topics[topic] = measure_topic(qrels[topic], run.get(name, {}))
    return Evaluation(_overall(list(topics.values())), topics, sorted(unjudged, key=_natural_order))


def measure_topic(grades: Mapping[str, int], scores: Mapping[str, float]) -> Measures:
    relevant = {doc_id for doc_id, grade in grades.items() if grade >= 1}
    spellings = {doc_id if doc_id in scores else as_in_a_run(doc_id) for doc_id in relevant}
    ranking = sorted(scores, key=lambda doc_id: (scores[doc_id], doc_id), reverse=True)  # trec_eval's order of ties
    hits = [rank for rank, doc_id in enumerate(ranking, 1) if doc_id in spellings]
    return {
        **dict(zip(COUNTS, (len(ranking), len(relevant), len(hits)), strict=True)),
        **_ranking_measures(hits[: bisect_right(hits, DEPTH)], len(relevant)),
        **_set_measures(len(hits), len(ranking), len(relevant)),
    }


def interpolated_name(recall: float) -> str:
    return f"iprec_at_recall_{recall:.2f}"


def _ranking_measures(hits: list[int], relevant: int) -> Measures:
    precisions = [found / rank for found, rank in enumerate(hits, 1)]
    best_from = list(itertools.accumulate(reversed(precisions), max))[::-1]
    # A recall level is rounded to the nearest whole document, as in trec_eval 10.
    needed = (max(1, int(level * relevant + 0.5)) for level in RECALL_LEVELS)
    curve = [best_from[found - 1] if found <= len(hits) else 0.0 for found in needed]
    return {
        "map": _ratio(sum(precisions), relevant),
        "Rprec": _ratio(bisect_right(hits, relevant), relevant),
        "recip_rank": precisions[0] if hits else 0.0,
        **{f"P_{cutoff}": bisect_right(hits, cutoff) / cutoff for cutoff in CUTOFFS},
        **dict(zip(map(interpolated_name, RECALL_LEVELS), curve, strict=True)),
        "11pt_avg": fmean(curve),
    }


def _set_measures(found: int, delivered: int, relevant: int) -> Measures:
    utility = 2 * found - (delivered - found)
    measures = {
        "precision": _ratio(found, delivered),
        "recall": _ratio(found, relevant),
        "F1": _ratio(2 * found, delivered + relevant),
        "T11F": _ratio(1.25 * found, delivered + 0.25 * relevant),
        "T11U": utility,
    }
    if relevant:  # with nothing to find there is no best utility to scale by
        measures["T11SU"] = (max(utility / (2 * relevant), _LOWEST_UTILITY) - _LOWEST_UTILITY) / (1 - _LOWEST_UTILITY)
    return measures


def _overall(topics: list[Measures]) -> Measures:
    overall: Measures = {"num_q": len(topics)}
    for name in max(topics, key=len, default={}):
        values = [measures[name] for measures in topics if name in measures]
        overall[name] = sum(values) if name in COUNTS else fmean(values)
    return overall


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def _natural_order(topic: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), topic), topic
