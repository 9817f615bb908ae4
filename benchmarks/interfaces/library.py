"""Calls of `filterd.api`. A small input is one document a call, and a large one is all of them in one.

Each build runs this file as a program, so its top imports nothing of the benchmarks.
"""

import json
import subprocess
import sys
import time
from collections import defaultdict

from filterd import api

COUNT = 5000
_ONE_BY_ONE = 300
_ROUNDS = 3


def rows():
    from benchmarks.builds import BUILDS
    from benchmarks.interfaces.inputs import model_of, written

    rounds = defaultdict(lambda: defaultdict(list))
    for build in BUILDS * _ROUNDS:
        command = [sys.executable, __file__, model_of(build), written("plain.jsonl", COUNT)]
        done = subprocess.run(command, env=build.environment, stdout=subprocess.PIPE, check=True)
        for work, own in json.loads(done.stdout).items():
            rounds[work][build].append(own)
    for work, by_build in rounds.items():
        yield work, {build: min(own, key=lambda costs: costs[1]) for build, own in by_build.items()}


def least_seconds(act):
    seconds = []
    for _ in range(3):
        began = time.process_time()
        act()
        seconds.append(time.process_time() - began)
    return min(seconds)


def measure(model_path, path):
    model, documents = api.load_model(model_path), list(api.read_documents(path))
    engine, name = api.Engine(model), model.profiles[0].name
    explainer = api.Explainer(engine, name)
    calls = {
        "`Engine.match`": engine.match,
        "`Engine.scores`": lambda some: engine.scores(some, name),
        "`replay`, with digests": lambda some: list(api.replay(engine, api.batches(some), digests=True)),
        "`Explainer.explain_all`": lambda some: list(explainer.explain_all(some)),
    }
    costs = {
        work: (
            least_seconds(lambda call=call: [call([one]) for one in documents[:_ONE_BY_ONE]]) / _ONE_BY_ONE,
            least_seconds(lambda call=call: call(documents)) / len(documents),
        )
        for work, call in calls.items()
    }
    costs["`read_documents`"] = None, least_seconds(lambda: list(api.read_documents(path))) / len(documents)
    return costs


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])))
