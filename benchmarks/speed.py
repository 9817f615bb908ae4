"""filterd's speed beside its peers, as ratios within one run.

python -m benchmarks.speed [learned] [stages] [chinese] [rules] [many] [most] [cores] [start] [feedback] [memory]

With no argument it runs all parts but `most`, which takes ten minutes.
"""

import gc
import gzip
import json
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path

import msgspec
import numpy as np

from benchmarks import processes, rules, scale, stages
from benchmarks.corpora import CORPORA, documents_of
from benchmarks.peers import ScikitPeer, WabbitPeer
from benchmarks.timing import compare, lines_in, replay_file
from filterd import api

_PEER_BATCH = 1000


@cache
def folder() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory()


@cache
def unpacked(corpus: str, *parts: str) -> Path:
    path = Path(folder().name, f"{corpus}.{'.'.join(parts)}.jsonl")
    with path.open("wb") as plain:
        for part in parts:
            with gzip.open(CORPORA / corpus / f"{part}.jsonl.gz") as packed:
                shutil.copyfileobj(packed, plain)
    return path


@cache
def trained(corpus: str) -> Path:
    path = Path(folder().name, f"{corpus}.model")
    api.save_model(api.train(labelled=documents_of(corpus, "train")), path)
    return path


def labelled_records(corpus: str) -> list[dict]:
    return [json.loads(line) for line in unpacked(corpus, "train").read_bytes().splitlines()]


def run_peer(peer, path: Path) -> int:
    lines = path.read_bytes().splitlines()
    return sum(len(peer.match(lines[at : at + _PEER_BATCH])) for at in range(0, len(lines), _PEER_BATCH))


def run_floor(path: Path) -> None:
    with path.open("rb") as lines:
        texts = [record["title"] + record["text"] for record in map(msgspec.json.decode, lines)]
    np.bitwise_xor.reduce(np.frombuffer("".join(texts).encode(), np.uint8))


def learned() -> None:
    print("Reuters, 90 profiles, JSON Lines in to matches out")
    stories, engine = unpacked("reuters", "all"), api.Engine(api.load_model(trained("reuters")))
    scikit, wabbit = ScikitPeer(labelled_records("reuters")), WabbitPeer(labelled_records("reuters"))
    runs = {
        "filterd, in this process": lambda: replay_file(engine, stories),
        "scikit-learn": lambda: run_peer(scikit, stories),
        "Vowpal Wabbit": lambda: run_peer(wabbit, stories),
        "the floor": lambda: run_floor(stories),
    }
    compare(runs, lines_in(stories), lambda: processes.replay_seconds(trained("reuters"), stories))


def chinese() -> None:
    print("Sogou, 10 profiles")
    stories, engine = unpacked("sogou-zh", "train", "test"), api.Engine(api.load_model(trained("sogou-zh")))
    scikit = ScikitPeer(labelled_records("sogou-zh"), by_character=True)
    runs = {
        "filterd": lambda: replay_file(engine, stories),
        "scikit-learn": lambda: run_peer(scikit, stories),
        "the floor": lambda: run_floor(stories),
    }
    compare(runs, lines_in(stories))


PARTS = {
    "learned": learned,
    "stages": lambda: stages.report(api.Engine(api.load_model(trained("reuters"))), unpacked("reuters", "all")),
    "chinese": chinese,
    "rules": rules.main,
    "many": lambda: scale.many_profiles(unpacked("reuters", "test")),
    "most": lambda: scale.most_profiles(unpacked("reuters", "test")),
    "cores": lambda: processes.cores(trained("reuters"), unpacked("reuters", "all")),
    "start": lambda: processes.start_up(trained("reuters"), unpacked("reuters", "all")),
    "feedback": lambda: scale.judgements(api.load_model(trained("reuters"))),
    "memory": lambda: processes.memory(trained("reuters"), unpacked("reuters", "all")),
}


def main() -> None:
    gc.set_threshold(50_000)  # as `filterd replay` does; the peers run with it too
    for name in sys.argv[1:] or [name for name in PARTS if name != "most"]:
        PARTS[name]()
        print(flush=True)
    folder().cleanup()


if __name__ == "__main__":
    main()
