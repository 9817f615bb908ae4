"""New profiles on the public corpora's test sets, with default settings and the training set as the background.

python -m benchmarks.first_day [CORPUS...] [sparse] [encoder] [keywords]

Each corpus gets profiles from one line and from three examples: with no feedback, with answers to `teach`, and with
every delivery judged. `sparse` judges a tenth of the deliveries, or four. `encoder` runs the sentence encoder on every
document as a peer, with the same examples and answers; its thresholds are the best of a grid on the test set.
"""

import random
import re
import sys
import time
from collections import Counter, defaultdict
from itertools import pairwise, product
from statistics import fmean, quantiles

from benchmarks.corpora import LABELLED, NARROW, adaptive_task, descriptions_of, training_qrels
from benchmarks.curves import calibration_error, reliability
from benchmarks.peers.encoder import EveryDocument, as_document
from benchmarks.peers.scores import measures_above
from benchmarks.prepared import encoded
from benchmarks.quality import mean_average_precision, sets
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


def deliveries(model, task, feedback=None):
    run = {topic: {} for topic in task.qrels}
    for matches, _ in api.replay(api.Engine(model), api.batches(task.stream), feedback=feedback):
        for match in matches:
            run[match.profile][match.doc_id] = match.score
    return run


def report(label, model, task, feedback=None):
    """Print the measures of what the model delivers, and return the T11SU."""
    run = deliveries(model, task, feedback)
    measures = api.evaluate(task.qrels, run).overall
    ranking = "" if feedback else f"MAP {mean_average_precision(model, task.stream, task.qrels):.3f}, "
    print(
        f"{label}: {ranking}{sets(measures)}; {sum(not own for own in run.values())} of {len(run)} silent", flush=True
    )
    return measures["T11SU"]


def one_line_model(corpus, task):
    profiles = [api.Profile(topic, api.Settings(description=line)) for topic, line in descriptions_of(corpus).items()]
    return api.train(profiles, background=task.known)


def taught(model, truth):
    """Return the model after twenty answers for each profile, and the CPU seconds that each question took."""
    engine = api.Engine(model)
    times = [time.process_time()]
    times += [time.process_time() for _ in api.answer_from(engine, truth, list(engine.catalogue.deliveries))]
    return engine.export(), [end - start for start, end in pairwise(times)]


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
    task = adaptive_task(corpus)
    one_line = one_line_model(corpus, task)
    report(f"{corpus}, one line", one_line, task)
    if corpus == "events":
        return objections_to_the_background(one_line, task)
    answered, seconds = taught(one_line, training_qrels(corpus))
    report(f"{corpus}, one line and 20 answers", answered, task)
    error = calibration_error(*reliability(answered, task.stream, task.qrels))
    middle, slow = (1000 * quantiles(seconds, n=100)[at] for at in (49, 98))
    print(f"  calibration error {error:.3f}; a question takes {middle:.0f} CPU ms, and 99% under {slow:.0f}")
    examples = api.train(examples=task.examples, background=task.known, previous=one_line)
    report(f"{corpus}, three examples", examples, task)
    report(f"{corpus}, three examples, every delivery judged", examples, task, feedback=task.qrels)


def objections_to_the_background(model, task):
    """The background has none of the events, so every honest answer is no."""

    def right(own):
        return {
            (name, doc_id) for name, run in deliveries(own, task).items() for doc_id in run.keys() & task.qrels[name]
        }

    answered, seconds = taught(model, {name: {"": 0} for name in task.qrels})
    engine, before = api.Engine(model), right(model)
    for name in task.qrels:
        for place in (-api.Engine(model).scores(model.background, name)).argsort(kind="stable")[:20]:
            engine.judge(name, model.background[place], False)
    for label, own in ((f"`teach`'s {len(seconds)} questions", answered), ("each line's best 20", engine.export())):
        print(f"  no to {label} keeps {len(before & right(own))} of {len(before)} right deliveries", flush=True)


def sparse():
    for corpus in LABELLED:
        task = adaptive_task(corpus)
        one_line = one_line_model(corpus, task)
        examples = api.train(examples=task.examples, background=task.known, previous=one_line)
        for label, model in (("one line", one_line), ("three examples", examples)):
            chance = random.Random(0)
            four = partly_judged(model, task, lambda relevant, count: relevant and count < 4)
            tenth = fmean(partly_judged(model, task, lambda *_, own=chance: own.random() < 0.1) for _ in range(DRAWS))
            print(
                f"{corpus}, {label}: T11SU with four approvals {four:.3f}, with a tenth judged {tenth:.3f}", flush=True
            )


def encoder():
    for corpus in ("reuters", "ohsumed"):
        task, lines = adaptive_task(corpus), descriptions_of(corpus)
        one_line = one_line_model(corpus, task)
        by_line = {topic: [as_document(line)] for topic, line in lines.items()}
        by_examples = {topic: [one for one in task.examples if topic in one.topics] for topic in lines}
        judgements = taught(one_line, training_qrels(corpus))[0].judgements
        answers = {topic: [(one.document, one.relevant) for one in own] for topic, own in judgements.items()}
        for label, given, own in (
            ("one line", by_line, {}),
            ("three examples", by_examples, {}),
            ("20 answers", by_line, answers),
        ):
            best = best_peer(task, one_line, given, own)
            print(f"{corpus}, the encoder, {label}: MAP {best['map']:.3f}, T11SU {best['T11SU']:.3f}", flush=True)
        ours = seconds_a_document(api.Engine(one_line).match, task.stream)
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


PARTS = {part.__name__: part for part in (sparse, encoder, keywords)}

if __name__ == "__main__":
    for part in sys.argv[1:] or [*NARROW, *LABELLED, *PARTS]:
        PARTS[part]() if part in PARTS else corpus_figures(part)
