"""Filtering quality on the public corpora's test sets, with default settings.

python -m benchmarks.quality [labelled] [adaptive] [papers] [signals] [topics] [aims] [quantiser] [peers]

`labelled`, `adaptive` and `topics` print the peers beside filterd. With no argument it runs all parts but `peers`.
New profiles with a background are in benchmarks/first_day.py.
"""

import sys
import time
from collections import defaultdict
from unittest.mock import patch

import numpy as np
from msgspec.structs import replace

from benchmarks.corpora import (
    CORPORA,
    LABELLED,
    Task,
    adaptive_task,
    documents_of,
    labelled_task,
    qrels_of,
    training_task,
)
from benchmarks.peers import bm25
from benchmarks.peers.adaptive import Logistic, Rocchio
from benchmarks.peers.labelled import StockSvm, TunedSvm
from benchmarks.peers.scores import measures_above
from benchmarks.prepared import labelled_model
from filterd import api
from filterd.core.progress import quiet
from filterd.learning.evidence import Evidence
from filterd.learning.labelled.trainer import LabelledSet, LabelledTrainer
from filterd.learning.sources import gather
from filterd.signals.registry import SIGNALS, signal_weights
from filterd.text.tokens import tokenise

CRANFIELD_TOPICS = CORPORA / "cranfield" / "topics.txt"

# Each corpus's constants are those that `python -m benchmarks.peers.tuning` chose on its training set.
LABELLED_PEERS = {
    "a tuned linear SVM": {"reuters": TunedSvm(cost=0.3), "ohsumed": TunedSvm(cost=3.0), "sogou-zh": TunedSvm()},
    "a stock linear SVM": dict.fromkeys(LABELLED, StockSvm()),
}
ADAPTIVE_PEERS = {
    "Rocchio": {
        "reuters": Rocchio(opening=0.05, closing=0.2),
        "ohsumed": Rocchio(closing=0.2, prefixes_and_pairs=True),
        "sogou-zh": Rocchio(background_weight=0.0, prefixes_and_pairs=True),
    },
    "logistic regression": {"reuters": Logistic(cost=30.0), "ohsumed": Logistic(), "sogou-zh": Logistic()},
}


def mean_average_precision(model, documents, qrels):
    run = {name: dict(ranking) for name, ranking in api.rankings(api.Engine(model), api.batches(documents))}
    return api.evaluate(qrels, run).overall["map"]


def delivered(model, documents, qrels, feedback=None):
    """Return the measures of what replay delivers."""
    run = defaultdict(dict)
    for matches, _ in api.replay(api.Engine(model), api.batches(documents), feedback=feedback):
        for match in matches:
            run[match.profile][match.doc_id] = match.score
    return api.evaluate(qrels, run).overall


def measured(model, documents, qrels):
    return delivered(model, documents, qrels) | {"map": mean_average_precision(model, documents, qrels)}


def summary(measures):
    return f"MAP {measures['map']:.4f}, {sets(measures)}"


def sets(measures):
    return ", ".join(f"{name} {measures[name]:.4f}" for name in ("T11SU", "precision", "recall"))


def from_labels(corpus, method):
    task, began = labelled_task(corpus), time.process_time()
    model = labelled_model(corpus, method)
    seconds = time.process_time() - began
    measures = measured(model, task.stream, task.qrels)
    print(f"{corpus}, {method}: {summary(measures)}; trained in {seconds:.0f} CPU s", flush=True)
    return measures


def from_examples(task, background, feedback):
    model = api.train(examples=task.examples, background=task.known if background else [])
    return delivered(model, task.stream, task.qrels, task.qrels if feedback else None)


def peers_from_labels(corpus):
    return _try_peers(LABELLED_PEERS, corpus, labelled_task(corpus), summary)


def peers_from_examples(corpus):
    return _try_peers(ADAPTIVE_PEERS, corpus, adaptive_task(corpus), sets)


def _try_peers(peers, corpus, task, describe):
    measures = {name: by_corpus[corpus].measure(task) for name, by_corpus in peers.items()}
    for name, own in measures.items():
        print(f"{corpus}, {name}: {describe(own)}", flush=True)
    return measures


def peer_from_topics():
    task = Task([], [], documents_of("cranfield", "docs"), qrels_of("cranfield"))
    queries = {topic.name: topic.settings.description for topic in api.read_topics(CRANFIELD_TOPICS)}
    print(f"cranfield, BM25: MAP {measures_above(task, bm25.scores(queries, task.stream), 0)['map']:.4f}")


def labelled():
    for corpus in LABELLED:
        from_labels(corpus, "fused")
        peers_from_labels(corpus)


def papers():
    for method in ("visa-word", "visa-sentence", "doucet"):
        for corpus in LABELLED:
            from_labels(corpus, method)


def adaptive():
    for corpus in LABELLED:
        task = adaptive_task(corpus)
        print(f"{corpus}, three examples, no background: {sets(from_examples(task, background=False, feedback=False))}")
        print(f"  with feedback: {sets(from_examples(task, background=False, feedback=True))}", flush=True)
        peers_from_examples(corpus)


def topics():
    documents, qrels = documents_of("cranfield", "docs"), qrels_of("cranfield")
    for method in ("fused", "doucet"):
        model = api.train(api.read_topics(CRANFIELD_TOPICS), background=documents, method=method)
        print(f"cranfield, {method}: MAP {mean_average_precision(model, documents, qrels):.4f}", flush=True)
    peer_from_topics()


def peers():
    """Run the peers alone."""
    for corpus in LABELLED:
        peers_from_labels(corpus)
        peers_from_examples(corpus)
    peer_from_topics()


def signals():
    """Try each signal alone, and added to `terms`."""
    for corpus in LABELLED:
        training = documents_of(corpus, "train")
        model = api.train(labelled=training)
        for signal in SIGNALS:
            print(f"{corpus}, {signal.name} alone: MAP {signal_alone(model, signal, corpus):.4f}")
        trainer = LabelledTrainer(LabelledSet(gather(training, (), (), quiet).labelled, model.weibull), None, quiet)
        for added in ((), *zip(SIGNALS), SIGNALS):
            scorings = [trainer.train(one.name, Evidence(one.settings, [], []), added) for one in model.profiles]
            profiles = [replace(one, scoring=own) for one, own in zip(model.profiles, scorings, strict=True)]
            users = sum(any(signal_weights(own).values()) for own in scorings)
            name = " + ".join(("terms", *(signal.name for signal in added)))
            measures = measured(replace(model, profiles=profiles), documents_of(corpus, "test"), qrels_of(corpus))
            print(f"{corpus}, {name}: {summary(measures)}; {users} use more", flush=True)


def quantiser():
    """Choose the quantiser's k, on halves of the training sets."""
    for corpus in ("reuters", "ohsumed"):
        known, _, stream, qrels = training_task(corpus)
        for k in (1.25, 1.5, 2.0, 3.0, 31.0, 256.0):
            with patch.object(tokenise, "__defaults__", (k,)):
                model = api.train(labelled=known, method="visa-word")
                used = len(np.unique(api.Engine(model).batch(stream).bins))
                print(
                    f"{corpus}, k = {k}: {used} bins, MAP {mean_average_precision(model, stream, qrels):.4f}",
                    flush=True,
                )


def aims():
    """Ask for a precision or a recall, with a labelled set and with three examples."""
    for corpus in LABELLED:
        training, seeds, documents = (documents_of(corpus, part) for part in ("train", "seeds", "test"))
        qrels, model = qrels_of(corpus, "qrels-adaptive"), None
        for source in ({"labelled": training}, {"examples": seeds, "background": training}):
            for aim in (api.Aim("precision", 0.8), api.Aim("recall", 0.8)):
                model = api.train(
                    [api.Profile(name, api.Settings(aim=aim)) for name in qrels], **source, previous=model
                )
                print(
                    f"{corpus}, {', '.join(source)}, {aim.measure} 0.8: {sets(delivered(model, documents, qrels))}",
                    flush=True,
                )


def signal_alone(model, signal, corpus):
    documents, count = documents_of(corpus, "test"), len(model.profiles)
    pairs = np.divmod(np.arange(len(documents) * count), count)
    built = signal([one.scoring for one in model.profiles], [one.settings for one in model.profiles])
    values = built.values(api.Engine(model).batch(documents), pairs).reshape(-1, count)
    ids = [document.id for document in documents]
    run = {
        one.name: dict(zip(ids, own, strict=True)) for one, own in zip(model.profiles, values.T.tolist(), strict=True)
    }
    return api.evaluate(qrels_of(corpus), run).overall["map"]


PARTS = {part.__name__: part for part in (labelled, adaptive, papers, signals, topics, aims, quantiser, peers)}

if __name__ == "__main__":
    for part in sys.argv[1:] or [name for name in PARTS if name != "peers"]:
        PARTS[part]()
