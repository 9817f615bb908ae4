"""What notifications and `include` cost: a dead destination's memory, a webhook's rate, and a snippet's CPU time.

python -m benchmarks.notifications [--documents N]
"""

import argparse
import tempfile
import time
from pathlib import Path

from benchmarks.corpora import adaptive_task
from filterd import api
from tests.kafka.broker import Broker
from tests.service.harness import Deployment, eventually
from tests.service.notifications.mocks import Receiver, write_settings
from tests.service.wire_service import write_rules

_SECONDS_OF_SENDING = 5
_ROUNDS = 3


def backlog(broker, folder, count, notify):
    """Match so many documents while a webhook is down. Then let it answer."""
    with Receiver() as receiver:
        receiver.answers["desk"] = lambda _: (503, {"Retry-After": "1"})
        config = write_settings(folder, desk={"webhook": receiver.url("desk"), "secret_file": "secret"})
        model = write_rules(folder / "model", every=("story", api.Delivery(notify=notify)))
        with Deployment(broker.address, model, folder, config=config) as site:
            site.send([{"id": number, "title": "Story", "text": f"Number {number}"} for number in range(count)])
            replica = site.start().wait_ready()
            eventually(lambda: replica.metric("filterd_matches_total") >= count, "the matches")
            seconds = sum(replica.metric("filterd_stage_seconds_total", stage=step) for step in ("route", "publish"))
            name = "with a dead destination" if notify else "with none"
            print(f"{count:,} matches {name}: {seconds / count * 1e6:.0f} µs each to route and publish", end="")
            print(f", peak {replica.peak_megabytes():.0f} MB", flush=True)
            if notify:
                receiver.answers.clear()
                eventually(lambda: receiver.acknowledged["desk"], "the first acknowledgement")
                before = len(receiver.acknowledged["desk"])
                time.sleep(_SECONDS_OF_SENDING)
                rate = (len(receiver.acknowledged["desk"]) - before) / _SECONDS_OF_SENDING
                print(f"once it answers: {rate:,.0f} a second, peak {replica.peak_megabytes():.0f} MB")


def included():
    task = adaptive_task("reuters")
    model = api.train(examples=task.examples, background=task.known, encoder="none")
    for include in ([], ["snippet"], ["document"]):
        engine, times = api.Engine(model, include=include), []
        for _ in range(_ROUNDS):
            began = time.process_time()
            matches = sum(len(found.matches) for found in engine.match(task.stream))
            times.append(time.process_time() - began)
        print(
            f"include {include}: {min(times) * 1000:.0f} CPU ms for {len(task.stream):,} stories, {matches:,} matches"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--documents", type=int, default=200_000)
    count = parser.parse_args().documents
    included()
    with tempfile.TemporaryDirectory() as folder, Broker(folder) as broker:
        for notify in ((), ("desk",)):
            backlog(broker, Path(folder), count, notify)


if __name__ == "__main__":
    main()
