"""Whether drift is noticed when the stream changes, and only then.

python -m benchmarks.drift train    the streams on which the limits were chosen
python -m benchmarks.drift test     the test sets
python -m benchmarks.drift cost     CPU time

The measures `words` and `sentences` miss most streams that are garbled in part, which is why `outliers` exists.
"""

import argparse
import base64
import random
import string
import time

from msgspec.structs import replace

from benchmarks.corpora import documents_of, training_split
from filterd.core.progress import quiet
from filterd.learning.solvers.weibull import fit_weibull
from filterd.learning.sources import sample_background
from filterd.model.schema import Model
from filterd.service.quality.drift import DriftMetrics
from filterd.signals.visa.drift import LEAST_DOCUMENTS, LIMITS, SAMPLE_SIZE, Baseline
from filterd.text.tokens import tokenise

STRIDE = 100  # documents between one sample's start and the next
GARBLED_SHARE = 0.1
_ROT13 = str.maketrans(string.ascii_lowercase, string.ascii_lowercase[13:] + string.ascii_lowercase[:13])


def misread(text, chance):
    return "".join(chance.choice(string.ascii_lowercase) if chance.random() < 0.2 else letter for letter in text)


GARBLINGS = {
    "left in base64": lambda text, _: base64.encodebytes(text.encode()).decode(),
    "read as UTF-16": lambda text, _: text.encode().decode("utf-16-le", "replace"),
    "EBCDIC read as Latin-1": lambda text, _: text.encode("cp037", "replace").decode("latin-1"),
    "in ROT13": lambda text, _: text.translate(_ROT13),
    "with a fifth of the characters wrong": misread,
}


def garbled(documents, garble):
    chance = random.Random(0)
    return [
        replace(one, text=garble(one.text, chance)) if chance.random() < GARBLED_SHARE else one for one in documents
    ]


def background_and_stream(corpus, part):
    if part == "train":
        known, stream, _ = training_split(corpus)
    else:
        known, stream = documents_of(corpus, "train"), documents_of(corpus, "test")
    if stream[0].timestamp:
        stream.sort(key=lambda document: document.timestamp)
    else:
        random.Random(0).shuffle(stream)  # the files are in the order of their topics
    return sample_background(known, quiet), stream


def baseline_of(background):
    return Baseline.of(background, fit_weibull(tokenise(background).magnitudes))


def print_row(name, baseline, stream):
    starts = range(0, max(len(stream) - SAMPLE_SIZE, 0) + 1, STRIDE)
    drifts = [baseline.drift(stream[start : start + SAMPLE_SIZE]) for start in starts]
    ratios = [[value / limit for value, limit in zip(drift, LIMITS, strict=True)] for drift in drifts]
    spans = " | ".join(f"{min(column):.2f}–{max(column):.2f}" for column in zip(*ratios, strict=True))
    print(f"| {name} | {spans} | {sum(max(own) > 1 for own in ratios)} of {len(ratios)} |", flush=True)


def detection(part):
    corpora = {name: background_and_stream(name, part) for name in ("reuters", "ohsumed", "sogou-zh")}
    background, news = corpora["reuters"]
    weeks = {document.timestamp.isocalendar()[:2] for document in news}
    print(f"Reuters: {len(news):,} stories in {len(weeks)} weeks, {news[0].timestamp:%F} to {news[-1].timestamp:%F}")
    streams = {"Reuters": news, "Sogou": corpora["sogou-zh"][1], "OHSUMED": corpora["ohsumed"][1]}
    streams |= {f"Reuters, a tenth {name}": garbled(news, garble) for name, garble in GARBLINGS.items()}
    for size in (len(background), LEAST_DOCUMENTS):
        print(f"\nBackground: {size:,} of Reuters\n| stream | words | sentences | outliers | samples over a limit |")
        baseline = baseline_of(background[:size])
        for name, stream in streams.items():
            print_row(name, baseline, stream)
    print("\nEach against its own background")
    for name in ("ohsumed", "sogou-zh"):
        print_row(name, baseline_of(corpora[name][0]), corpora[name][1])


def cost():
    background, news = background_and_stream("reuters", "train")
    model, metrics = Model([], fit_weibull(tokenise(background).magnitudes), background=background), DriftMetrics()
    metrics.follow(model)
    metrics.observe(news)
    batch = news[:1000]

    def milliseconds(work, rounds):
        began = time.process_time()
        for _ in range(rounds):
            work()
        return (time.process_time() - began) / rounds * 1000

    baseline = baseline_of(background)
    print(f"a model's load: {milliseconds(lambda: metrics.follow(model), 5):.0f} CPU ms")
    print(f"a batch of the match stage: {1000 * milliseconds(lambda: metrics.observe(batch), 100_000):.1f} CPU µs")
    print(f"a measurement: {milliseconds(lambda: baseline.drift(batch), 20):.1f} CPU ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", choices=("train", "test", "cost"))
    run = parser.parse_args().run
    cost() if run == "cost" else detection(run)


if __name__ == "__main__":
    main()
