"""filterd's speed beside its peers, as ratios within one run.

python -m benchmarks.speed [PART...]

The parts are in PARTS. With no argument it runs all but `most` and `adaptive`, which take ten minutes each.
"""

import sys
from functools import partial
from html import escape
from pathlib import Path

import msgspec
import numpy as np

from benchmarks import processes, rules, scale, stages
from benchmarks.builds import BUILDS
from benchmarks.corpora import CORPORA
from benchmarks.peers.throughput import ScikitPeer, reuters_peers
from benchmarks.prepared import model_file, records, scratch, trained, unpacked
from benchmarks.timing import ROUNDS, Rates, collect_garbage_as_replay_does, compare, lines_in
from filterd import api

_PEER_BATCH = 1000
_LONG_STREAM = 60_000  # documents, so that the noise in start-up counts for little


def run_peer(peer, path: Path) -> int:
    lines = path.read_bytes().splitlines()
    return sum(len(peer.match(lines[at : at + _PEER_BATCH])) for at in range(0, len(lines), _PEER_BATCH))


def run_floor(path: Path) -> None:
    with path.open("rb") as lines:
        texts = [record["title"] + record["text"] for record in map(msgspec.json.decode, lines)]
    np.bitwise_xor.reduce(np.frombuffer("".join(texts).encode(), np.uint8))


def learned(rounds: int = ROUNDS) -> Rates:
    print("Reuters, 90 profiles, JSON Lines in to matches out")
    stories = processes.long_stream(unpacked("reuters", "all"), _LONG_STREAM)
    runs = {name: partial(run_peer, peer, stories) for name, peer in reuters_peers().items()}
    commands = processes.replays(partial(trained, "reuters"), stories)
    return compare(runs | {"the floor": lambda: run_floor(stories)}, lines_in(stories), commands, rounds)


def chinese() -> None:
    print("Sogou, 10 profiles")
    stories = processes.long_stream(unpacked("sogou-zh", "train", "test"), _LONG_STREAM // 6)
    scikit = ScikitPeer(records("sogou-zh", "train"), by_character=True)
    runs = {"scikit-learn": lambda: run_peer(scikit, stories), "the floor": lambda: run_floor(stories)}
    compare(runs, lines_in(stories), processes.replays(partial(trained, "sogou-zh"), stories), rounds=3)


def paragraphs() -> None:
    print("Reuters with each paragraph in <p>, 90 profiles")
    stories = scratch("paragraphs.jsonl")
    with stories.open("wb") as file:
        for record in records("reuters", "all"):
            text = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in record["text"].split("\n    "))
            file.write(msgspec.json.encode(record | {"text": text}) + b"\n")
    compare({}, lines_in(stories), processes.replays(partial(trained, "reuters"), stories))


def adaptive() -> None:
    print("`replay --feedback` on OHSUMED, from three examples")
    folder = CORPORA / "ohsumed"
    for build in BUILDS:
        model = model_file(
            build, "--examples", folder / "seeds.jsonl.gz", "--background", folder / "background.jsonl.gz"
        )
        arguments = folder / "test.jsonl.gz", "--feedback", folder / "qrels-adaptive.txt"
        used = processes.filterd("replay", model, *arguments, output=scratch("matches.jsonl"), build=build)
        print(f"  {build.name}: {used.cpu:.0f} CPU s for {lines_in(scratch('matches.jsonl')):,} judgements")


PARTS = {
    "learned": learned,
    "stages": lambda: stages.report(api.Engine(api.load_model(trained("reuters"))), unpacked("reuters", "all")),
    "chinese": chinese,
    "paragraphs": paragraphs,
    "rules": rules.main,
    "many": lambda: scale.many_profiles(unpacked("reuters", "test")),
    "most": lambda: scale.most_profiles(unpacked("reuters", "test")),
    "cores": lambda: processes.cores(trained("reuters"), unpacked("reuters", "all")),
    "start": lambda: processes.start_up(trained("reuters"), unpacked("reuters", "all")),
    "feedback": lambda: scale.judgements(api.load_model(trained("reuters"))),
    "adaptive": adaptive,
    "lengths": lambda: processes.lengths(trained("reuters"), unpacked("reuters", "all")),
    "compiling": processes.compiling,
    "memory": lambda: processes.memory(trained("reuters"), unpacked("reuters", "all")),
}


def main() -> None:
    collect_garbage_as_replay_does()
    for name in sys.argv[1:] or [name for name in PARTS if name not in ("most", "adaptive")]:
        PARTS[name]()
        print(flush=True)


if __name__ == "__main__":
    main()
