"""New profiles on the public corpora's test sets, with default settings and the training set as the background.

python -m benchmarks.first_day [reuters] [ohsumed] [sogou-zh] [keywords]

Each corpus gets profiles from one line and from three examples, with no feedback, with answers to `teach`, and with
every, a tenth of, or four of their deliveries judged. Where the encoder knows the language, it is also run on every
document as a peer, with the same examples and answers. The peer's thresholds are the best of a grid on the test set.
"""

import random
import re
import sys
import time
from collections import Counter, defaultdict
from itertools import product
from statistics import fmean

from benchmarks.corpora import LABELLED, adaptive_task, descriptions_of, training_qrels
from benchmarks.curves import calibration_error, reliability
from benchmarks.peers.encoder import EveryDocument, as_document
from benchmarks.peers.scores import measures_above
from benchmarks.prepared import encoded
from benchmarks.quality import delivered, measured
from filterd import api
from filterd.learning.meaning.encoder import STANDARD_ENCODER, Encoder

PEERS = {
    False: [EveryDocument(deviations=deviations) for deviations in (2, 2.5, 3, 3.5, 4, 4.5, 5, 6)],
    True: [EveryDocument(cost=cost, probability=least) for cost, least in product((3, 10, 30), (0.25, 0.33, 0.5))],
}
DRAWS = 3  # of the random tenth
TIMED_DOCUMENTS = 300


def partly_judged(model, task, is_judged):
    """Return the T11SU if only some deliveries are judged. `is_judged` takes the verdict and the count so far."""
    engine, run, counts = api.Engine(model), defaultdict(dict), Counter()
    for document in task.stream:
        for match in (match for candidate in engine.match([document]) for match in candidate.matches):
            run[match.profile][document.id] = match.score
            relevant = task.qrels[match.profile].get(document.id, 0) > 0
            if is_judged(relevant, counts[match.profile]):
                counts[match.profile] += 1
                engine.judge(match.profile, document, relevant)
    return api.evaluate(task.qrels, run).overall["T11SU"]


def report(label, measures):
    print(f"{label}: MAP {measures['map']:.3f}, T11SU {measures['T11SU']:.3f}", flush=True)


def best_peer(task, model, given, answers):
    background, stream = encoded(model.background), encoded(task.stream)
    best = {"map": 0, "T11SU": 0}
    for peer in PEERS[bool(answers)]:
        scores = {topic: peer.margins(given[topic], answers.get(topic), background, stream) for topic in task.qrels}
        best["T11SU"] = max(best["T11SU"], measures_above(task, scores, 0)["T11SU"])
        if answers or not best["map"]:
            best["map"] = max(best["map"], measures_above(task, scores)["map"])
    return best


def seconds_a_document(work, documents):
    work(documents[:10])
    began = time.process_time()
    work(documents)
    return (time.process_time() - began) / len(documents)


def corpus_figures(corpus):
    task, lines = adaptive_task(corpus), descriptions_of(corpus)
    profiles = [api.Profile(topic, api.Settings(description=line)) for topic, line in lines.items()]
    one_line = api.train(profiles, background=task.known)
    examples = api.train(examples=task.examples, background=task.known, previous=one_line)
    for label, model in (("one line", one_line), ("three examples", examples)):
        report(f"{corpus}, {label}", measured(model, task.stream, task.qrels))
        chance = random.Random(0)
        four = partly_judged(model, task, lambda relevant, count: relevant and count < 4)
        tenth = fmean(partly_judged(model, task, lambda *_, chance=chance: chance.random() < 0.1) for _ in range(DRAWS))
        print(f"  T11SU with four approvals {four:.3f}, with a tenth judged {tenth:.3f}", flush=True)
    print(f"  T11SU with every delivery judged {delivered(examples, task.stream, task.qrels, task.qrels)['T11SU']:.3f}")

    truth = training_qrels(corpus)
    engine, began = api.Engine(one_line), time.process_time()
    count = len(list(api.answer_from(engine, truth, list(lines))))
    seconds, taught = (time.process_time() - began) / count, engine.export()
    report(f"{corpus}, one line and 20 answers", measured(taught, task.stream, task.qrels))
    error = calibration_error(*reliability(taught, task.stream, task.qrels))
    print(f"  calibration error {error:.3f}; {1000 * seconds:.0f} CPU ms a question")

    if one_line.term_vectors.encoder is not None:
        by_line = {topic: [as_document(line)] for topic, line in lines.items()}
        by_examples = {topic: [one for one in task.examples if topic in one.topics] for topic in lines}
        answers = {topic: [(one.document, one.relevant) for one in own] for topic, own in taught.judgements.items()}
        report(f"{corpus}, the encoder, one line", best_peer(task, one_line, by_line, {}))
        report(f"{corpus}, the encoder, three examples", best_peer(task, one_line, by_examples, {}))
        report(f"{corpus}, the encoder, one line and 20 answers", best_peer(task, one_line, by_line, answers))
        ours = seconds_a_document(engine.match, task.stream)
        theirs = seconds_a_document(Encoder(STANDARD_ENCODER).encode, task.stream[:TIMED_DOCUMENTS])
        print(f"  documents a CPU second: {1 / ours:,.0f} against {1 / theirs:,.0f}, {theirs / ours:,.0f} times")


def keywords():
    """Make each Reuters line of one or two plain words a keyword, and count the stories with it in their title."""
    task, counts = adaptive_task("reuters"), Counter()
    words = [line for line in descriptions_of("reuters").values() if re.fullmatch(r"[a-z]+( [a-z]+)?", line)]
    profiles = [api.Profile(word, api.Settings(keywords=(word,))) for word in words]
    engine = api.Engine(api.train(profiles, background=task.known))
    found = {(match.profile, match.doc_id) for candidate in engine.match(task.stream) for match in candidate.matches}
    for word, document in product(words, task.stream):
        if re.search(rf"\b{word.removesuffix('s')}s?\b", document.title, re.IGNORECASE):
            counts[(word, document.id) in found] += 1
    print(f"{len(words)} keywords: {counts[True]:,} of {counts.total():,} stories with one in the title are delivered")


if __name__ == "__main__":
    for part in sys.argv[1:] or [*LABELLED, "keywords"]:
        keywords() if part == "keywords" else corpus_figures(part)
