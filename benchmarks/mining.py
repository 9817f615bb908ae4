"""The miner on all of Reuters: against the prefixspan package, against the thesis's table 4.1, and in parts.

python -m benchmarks.mining [peer] [best] [parts]
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.corpora import CORPORA
from filterd.cli.reading import Reader
from filterd.phrases.sentences import Sentences, read_sentences
from filterd.text.stopwords import stop_codes

REUTERS = CORPORA / "reuters" / "all.jsonl.gz"
PEER_SUPPORT = 300
# It starts and ends as the executable does: with no idle BLAS threads, and no last garbage collection.
MINE_ALONE = """
import gc, os, sys
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
import numpy
from filterd.phrases.mining import mine
mine(*numpy.load(sys.argv[1]).values())
gc.freeze()
"""
TABLE_4_1 = {  # Doucet 2005: phrase, t, expected, observed
    "los angeles": (0.03109, 0.08085, 103),
    "kiichi miyazawa": (0.02824, 0.09455, 85),
    "kidder peabody": (0.02741, 0.04997, 80),
    "morgan guaranty": (0.02666, 0.20726, 76),
    "latin america": (0.02485, 0.65666, 67),
    "orders orders": (0.02432, 1.54953, 66),
    "leveraged buyout": (0.02431, 0.07198, 63),
    "excludes extraordinary": (0.02403, 0.79950, 63),
    "crop crop": (0.02389, 1.66546, 64),
    "chancellor exchequer nigel lawson": (0.02315, 0.2052e-07, 57),
}


class Run(NamedTuple):
    phrases: list[dict]
    summary: str
    cpu: float
    megabytes: float


def run_phrases(options: str, path: Path = REUTERS) -> Run:
    """Run the command in a process of its own, so that its start-up, reading and ranking all count."""
    command = [sys.executable, "-m", "filterd", "phrases", str(path), "--json", *options.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        output, messages = process.stdout.readlines(), process.stderr.readlines()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("".join(messages))
    phrases = [json.loads(line) for line in output]
    return Run(phrases, messages[-1].strip(), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def against_prefixspan() -> None:
    """How tables are cut into sentences decides the size of the job, so it is measured both ways."""
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder) / "plain.jsonl"
        with plain.open("w") as file:
            for document in Reader(None).documents([REUTERS]):
                sentences = re.split("[.!?]", f"{document.title}.{document.text}".lower())
                text = "\n\n".join(" ".join(re.findall("[a-z]+", sentence)) for sentence in sentences)
                print(json.dumps({"text": text}), file=file)
        compare("cut at each . ! or ?, letters only", plain)
    compare("cut by filterd, with table rows apart", REUTERS)


def compare(name: str, path: Path) -> None:
    from prefixspan import PrefixSpan

    ours = run_phrases(f"--min-support {PEER_SUPPORT} --drop-stop-words", path)
    sentences = read_sentences(Reader(None).batches([path])).without(stop_codes())
    words = sentences.words.tolist()
    database = [[word for word in words[start:end] if word >= 0] for start, end in pairwise(sentences.bounds)]
    began = time.process_time()
    frequent = {tuple(sequence): support for support, sequence in PrefixSpan(database).frequent(PEER_SUPPORT)}
    peer_cpu = time.process_time() - began

    parts = {sequence[:at] + sequence[at + 1 :] for sequence in frequent for at in range(len(sequence))}
    maximal = {
        tuple(sentences.spellings[word] for word in sequence): support
        for sequence, support in frequent.items()
        if len(sequence) > 1 and sequence not in parts
    }
    agree = maximal == {tuple(row["phrase"]): row["support"] for row in ours.phrases}
    print(f"Support {PEER_SUPPORT}, no stop words, {name}: {ours.summary}")
    print(f"  prefixspan, enumeration alone {peer_cpu:6.1f} CPU s for {len(frequent):,} frequent sequences")
    for what, cpu in {"start-up and mining": mining_alone(sentences), "whole command": ours.cpu}.items():
        print(f"  filterd, {what:20} {cpu:6.1f} CPU s, ratio {peer_cpu / cpu:.1f}")
    print(f"  its maximal sequences and their supports are {'ours' if agree else 'NOT OURS'}")
    if not agree:
        sys.exit(1)


def mining_alone(sentences: Sentences) -> float:
    """Return the CPU time of a new process that starts up and mines the sentences, which prefixspan also gets ready."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/job.npz", sentences.words, sentences.bounds, PEER_SUPPORT)
        with subprocess.Popen([sys.executable, "-c", MINE_ALONE, f"{folder}/job.npz"]) as process:
            _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("the miner failed")
    return usage.ru_utime + usage.ru_stime


def best_phrases() -> None:
    ours = run_phrases("--min-support 10 --max-word-frequency 600")
    print(f"Support 10, maximum word frequency 600: {ours.summary}, {ours.cpu:.1f} CPU s, {ours.megabytes:.0f} MB")
    ranks = {" ".join(row["phrase"]): rank for rank, row in enumerate(ours.phrases, 1)}
    print("| rank | filterd | t | support | expected | thesis | t | support | expected | its rank here |")
    for rank, (row, (theirs, (t, expected, support))) in enumerate(
        zip(ours.phrases, TABLE_4_1.items(), strict=False), 1
    ):
        print(
            f"| {rank} | {' '.join(row['phrase'])} | {row['t']:.5f} | {row['support']} | {row['expected']:.2g} "
            f"| {theirs} | {t:.5f} | {support} | {expected:.2g} | {ranks.get(theirs, 'none')} |"
        )


def in_parts() -> None:
    print("Support 10, maximum word frequency 900:")
    for parts in ("1", "3 --split kmeans", "3 --split random", "20 --split kmeans", "20 --split random"):
        ours = run_phrases(f"--min-support 10 --max-word-frequency 900 --describe --top 0 --partitions {parts}")
        print(f"  {parts:18} {ours.summary}; {ours.cpu:.1f} CPU s")


def main() -> None:
    run_phrases("--min-support 5000 --describe")  # compiles the kernels, once for the installation
    jobs = {"best": best_phrases, "parts": in_parts, "peer": against_prefixspan}
    for name in sys.argv[1:] or jobs:
        jobs[name]()


if __name__ == "__main__":
    main()
