"""What a steady stream of verdicts costs the daemon's matching, and how soon a lone verdict is learned.

python -m benchmarks.feedback [--documents N] [--rounds N] [--rate N] [--by-id] [--model FILE]
"""

import argparse
import itertools
import random
import threading
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.builds import CURRENT
from benchmarks.daemon import DOCUMENTS, ROUNDS, Site, cpu_seconds, endless, load, own_broker, read_reuters, work_off
from benchmarks.prepared import model_file, unpacked
from filterd import api
from filterd.kafka.structs import Outgoing
from filterd.service.topics import connect
from tests.service.harness import eventually

_FIRST_VERDICTS = 2000
_LONE_VERDICTS = 5
_APPLIED = "filterd_judgements_applied_total"


def verdicts(stories, profiles, by_id):
    """Yield true verdicts on stories of the stream's first pass, every other one for a profile that it belongs to."""
    chance, given = random.Random(0), set()
    for turn, number in enumerate(itertools.cycle(chance.sample(range(len(stories)), len(stories)))):
        story = stories[number]
        topics = [topic for topic in story["topics"] if topic in profiles]
        profile = chance.choice(topics if topics and turn % 2 else profiles)
        if (profile, number) in given:
            continue
        given.add((profile, number))
        verdict = {"profile": profile, "doc_id": str(number), "relevant": profile in topics}
        yield msgspec.json.encode(verdict if by_id else verdict | {"document": story | {"id": str(number)}})


@contextmanager
def sending(site, values, rate):
    """Send verdicts one by one at a steady rate, for as long as the block lasts."""
    stopping = threading.Event()

    def send():
        with connect(site.topics.settings) as topics:
            publisher, began = topics.publisher(), time.monotonic()
            for number in itertools.count():
                if stopping.wait(max(began + number / rate - time.monotonic(), 0)):
                    return
                publisher.publish([Outgoing(site.topic("feedback"), 0, None, next(values))])

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        stopping.set()
        sender.join()


@contextmanager
def timed(replica, context, spent):
    """Add to `spent` the replica's CPU seconds and the wall seconds that the block takes, within another context."""
    cpu, began = cpu_seconds(replica), time.perf_counter()
    with context:
        yield
        spent += [cpu_seconds(replica) - cpu, time.perf_counter() - began]


def await_learning(site, replica):
    eventually(lambda: sum(site.committed("learn").values()) >= site.count("feedback"), "the feedback", 3600)
    time.sleep(1)
    eventually(lambda: not replica.metric("filterd_profiles_awaiting_weights"), "the weights", 3600)


def seconds_to_learn(site, replicas, value):
    """From sending one verdict until every replica scores with the weights that it teaches."""
    publisher, before = site.topics.publisher(), {replica: replica.metric(_APPLIED) for replica in replicas}
    began = time.perf_counter()
    publisher.publish([Outgoing(site.topic("feedback"), 0, None, value)])
    eventually(lambda: all(replica.metric(_APPLIED) > count for replica, count in before.items()), "the verdict")
    return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=3 * DOCUMENTS, help="in each backlog")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--rate", type=float, default=100, help="verdicts a second")
    parser.add_argument("--by-id", action="store_true", help="send no documents along, so the daemon must find them")
    parser.add_argument("--model", type=Path, help="of Reuters topics; by default 50 profiles from three examples")
    options = parser.parse_args()
    few_shot = ("--examples", unpacked("reuters", "seeds"), "--background", unpacked("reuters", "background"))
    model, stories = options.model or model_file(CURRENT, *few_shot), read_reuters("train")
    stream = endless(stories)
    values = verdicts(stories, [profile.name for profile in api.load_model(model).profiles], options.by_id)
    with own_broker() as place, Site(CURRENT, *place, model=model) as site:
        replica = site.start().wait_ready()
        load(site, itertools.islice(stream, len(stories)))
        site.await_matching()

        def cost(label, meanwhile=None):
            """Return the CPU and wall seconds until a backlog is matched. From then on learning is not held back."""
            backlog, matches = list(itertools.islice(stream, options.documents)), site.count("matches")
            spent = []
            work_off(site, replica, backlog, timed(replica, meanwhile or nullcontext(), spent))
            cpu, wall = spent
            each = (site.count("matches") - matches) / len(backlog)
            rates = f"{len(backlog) / cpu:,.0f} documents per CPU second, {len(backlog) / wall:,.0f} a second"
            print(f"{label}: {rates}, {each:.2f} matches each", flush=True)
            await_learning(site, replica)
            return np.array([cpu, wall])

        # What a profile learns changes how much it matches. So most of that is learned first, and each round with
        # verdicts is compared with the rounds before and after it.
        cost("no judgements")
        site.send(list(itertools.islice(values, _FIRST_VERDICTS)), "feedback")
        await_learning(site, replica)
        losses, after = [], cost("no new verdicts")
        for _ in range(options.rounds):
            before, busy = after, cost(f"{options.rate:g} verdicts a second", sending(site, values, options.rate))
            after = cost("no new verdicts")
            losses.append(1 - (before + after) / 2 / busy)
        cpu, wall = np.median(losses, axis=0)
        print(
            f"{site.count('feedback'):,} verdicts; median loss of speed {cpu:.1%} by CPU time, {wall:.1%} by the clock"
        )

        replicas, delays = [replica, site.start(stages="match").wait_ready()], []
        for _ in range(_LONE_VERDICTS):
            time.sleep(2)
            delays.append(seconds_to_learn(site, replicas, next(values)))
        print(f"a lone verdict is learned on two replicas in {min(delays):.2f} to {max(delays):.2f} s")


if __name__ == "__main__":
    main()
