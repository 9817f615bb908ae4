"""filterd's speed beside its peers, as ratios within one run.

python -m benchmarks.speed [learned] [stages] [chinese] [rules] [many] [most] [cores] [start] [feedback] [memory]

With no argument it runs all parts but `most`, which takes ten minutes.
"""

import sys
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from benchmarks import processes, rules, scale, stages
from benchmarks.peers.throughput import ScikitPeer, reuters_peers
from benchmarks.prepared import records, trained, unpacked
from benchmarks.timing import ROUNDS, Rates, collect_garbage_as_replay_does, compare, lines_in, replay_file
from filterd import api

_PEER_BATCH = 1000


def run_peer(peer, path: Path) -> int:
    lines = path.read_bytes().splitlines()
    return sum(len(peer.match(lines[at : at + _PEER_BATCH])) for at in range(0, len(lines), _PEER_BATCH))


def run_floor(path: Path) -> None:
    with path.open("rb") as lines:
        texts = [record["title"] + record["text"] for record in map(msgspec.json.decode, lines)]
    np.bitwise_xor.reduce(np.frombuffer("".join(texts).encode(), np.uint8))


def learned(rounds: int = ROUNDS) -> Rates:
    print("Reuters, 90 profiles, JSON Lines in to matches out")
    stories, engine = unpacked("reuters", "all"), api.Engine(api.load_model(trained("reuters")))
    runs = {
        "filterd, in this process": lambda: replay_file(engine, stories),
        **{name: partial(run_peer, peer, stories) for name, peer in reuters_peers().items()},
        "the floor": lambda: run_floor(stories),
    }
    return compare(runs, lines_in(stories), lambda: processes.replay_seconds(trained("reuters"), stories), rounds)


def chinese() -> None:
    print("Sogou, 10 profiles")
    stories, engine = unpacked("sogou-zh", "train", "test"), api.Engine(api.load_model(trained("sogou-zh")))
    scikit = ScikitPeer(records("sogou-zh", "train"), by_character=True)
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
    collect_garbage_as_replay_does()
    for name in sys.argv[1:] or [name for name in PARTS if name != "most"]:
        PARTS[name]()
        print(flush=True)


if __name__ == "__main__":
    main()
