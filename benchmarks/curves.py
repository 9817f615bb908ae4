"""The reliability plot and the learning curve of docs/quality.md, on the test sets.

python -m benchmarks.curves
"""

import random
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.corpora import LABELLED, documents_of, qrels_of
from benchmarks.quality import delivered, mean_average_precision
from filterd import api

DOCS = Path(__file__).parents[1] / "docs"
EDGES = np.array([0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.01])
EXAMPLES = (1, 2, 3, 5, 10, 30, 100)


def reliability(model, documents, qrels):
    """Return each bin's mean score, share of relevant documents and size.

    Scores under 0.05 are left out: they are nearly all the pairs, and would make any error look small.
    """
    hits = api.Engine(model).rank(documents, np.full(len(model.profiles), EDGES[0]))
    relevant = [documents[at].id in qrels[model.profiles[own].name] for at, own in zip(*hits[:2], strict=True)]
    sizes, scores, found = (
        np.histogram(hits.scores, EDGES, weights=of)[0] for of in (None, hits.scores, np.array(relevant, float))
    )
    return scores[sizes > 0] / sizes[sizes > 0], found[sizes > 0] / sizes[sizes > 0], sizes[sizes > 0]


def calibration_error(scores, shares, sizes):
    return np.average(np.abs(scores - shares), weights=sizes)


def plot_reliability():
    figure = Figure((9, 4), layout="constrained")
    for axes, source in zip(figure.subplots(1, 2), ("a labelled set", "three examples and a background"), strict=True):
        axes.plot([0, 1], [0, 1], color="lightgrey")
        for corpus in LABELLED:
            training = documents_of(corpus, "train")
            few = {"examples": documents_of(corpus, "seeds"), "background": training}
            model = api.train(**({"labelled": training} if source == "a labelled set" else few))
            scores, shares, sizes = reliability(model, documents_of(corpus, "test"), qrels_of(corpus))
            error = calibration_error(scores, shares, sizes)
            print(f"{corpus}, from {source}: expected calibration error {error:.3f}", flush=True)
            axes.plot(scores[sizes >= 10], shares[sizes >= 10], "o-", label=corpus)
        axes.set(title=f"From {source}", xlabel="score", ylabel="share that is relevant")
        axes.legend()
    figure.savefig(DOCS / "reliability.png", dpi=90)


def plot_learning():
    """Use the topics with 100 training documents or more, so that every point averages over the same ones."""
    figure = Figure((9, 4), layout="constrained")
    panels = figure.subplots(1, 2)
    for corpus in LABELLED:
        training, documents = documents_of(corpus, "train"), documents_of(corpus, "test")
        shuffled = random.Random(0).sample(training, len(training))
        pools = {topic: [one for one in shuffled if topic in one.topics] for topic in qrels_of(corpus)}
        qrels = {topic: grades for topic, grades in qrels_of(corpus).items() if len(pools[topic]) >= EXAMPLES[-1]}
        points = []
        for count in EXAMPLES:
            model = api.train(
                [api.Profile(topic, examples=pools[topic][:count]) for topic in qrels], background=training
            )
            points.append(
                (mean_average_precision(model, documents, qrels), delivered(model, documents, qrels)["T11SU"])
            )
        print(corpus, len(qrels), "topics:", dict(zip(EXAMPLES, np.round(points, 3).tolist(), strict=True)), flush=True)
        for axes, values in zip(panels, zip(*points, strict=True), strict=True):
            axes.plot(EXAMPLES, values, "o-", label=corpus)
    for axes, measure in zip(panels, ("MAP", "T11SU"), strict=True):
        axes.set(xscale="log", xlabel="examples", ylabel=measure, ylim=(0, 1))
        axes.set_xticks(EXAMPLES, map(str, EXAMPLES))
        axes.legend()
    figure.savefig(DOCS / "learning-curve.png", dpi=90)


if __name__ == "__main__":
    plot_learning()
    plot_reliability()
