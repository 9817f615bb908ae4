"""Filtering quality on the public corpora's test sets, with default settings.

python -m benchmarks.quality [labelled] [adaptive] [papers] [signals] [topics] [aims] [quantiser]
"""

import sys
import time
from collections import defaultdict
from unittest.mock import patch

import numpy as np
from msgspec.structs import replace

from benchmarks.corpora import CORPORA, LABELLED, documents_of, training_split
from filterd import api
from filterd.core.progress import quiet
from filterd.learning.evidence import Evidence
from filterd.learning.labelled.trainer import LabelledSet, LabelledTrainer
from filterd.learning.sources import gather
from filterd.signals.registry import SIGNALS, signal_weights
from filterd.text.tokens import tokenise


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


def qrels_of(corpus, name="qrels"):
    return api.read_qrels(CORPORA / corpus / f"{name}.txt")


def summary(model, corpus):
    documents, qrels = documents_of(corpus, "test"), qrels_of(corpus)
    return f"MAP {mean_average_precision(model, documents, qrels):.4f}, {sets(delivered(model, documents, qrels))}"


def sets(measures):
    return ", ".join(f"{name} {measures[name]:.4f}" for name in ("T11SU", "precision", "recall"))


def labelled(methods=("fused",)):
    for method in methods:
        for corpus in LABELLED:
            began = time.process_time()
            model = api.train(labelled=documents_of(corpus, "train"), method=method)
            seconds = time.process_time() - began
            print(f"{corpus}, {method}: {summary(model, corpus)}; trained in {seconds:.0f} CPU s", flush=True)


def papers():
    labelled(("visa-word", "visa-sentence", "doucet"))


def adaptive():
    for corpus in LABELLED:
        seeds, documents, qrels = (
            documents_of(corpus, "seeds"),
            documents_of(corpus, "test"),
            qrels_of(corpus, "qrels-adaptive"),
        )
        for setting, background in (("background", documents_of(corpus, "background")), ("no background", [])):
            model = api.train(examples=seeds, background=background)
            print(f"{corpus}, three examples, {setting}: {sets(delivered(model, documents, qrels))}")
            print(f"  with feedback: {sets(delivered(model, documents, qrels, qrels))}", flush=True)


def topics():
    documents, qrels = documents_of("cranfield", "docs"), qrels_of("cranfield")
    for method in ("fused", "doucet"):
        model = api.train(api.read_topics(CORPORA / "cranfield" / "topics.txt"), background=documents, method=method)
        print(f"cranfield, {method}: MAP {mean_average_precision(model, documents, qrels):.4f}", flush=True)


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
            print(
                f"{corpus}, {name}: {summary(replace(model, profiles=profiles), corpus)}; {users} use more", flush=True
            )


def quantiser():
    """Choose the quantiser's k, on halves of the training sets."""
    for corpus in ("reuters", "ohsumed"):
        known, stream, names = training_split(corpus)
        qrels = {name: {one.id: 1 for one in stream if name in one.topics} for name in names}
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


PARTS = {part.__name__: part for part in (labelled, adaptive, papers, signals, topics, aims, quantiser)}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
