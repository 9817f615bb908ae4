"""Long runs of the daemon on a real broker.

python -m benchmarks.soak faults [--faults 300] [--seed 1]   the long form of the fault suite
python -m benchmarks.soak memory [--documents 1000000]       memory while a huge backlog is worked off
python -m benchmarks.soak length                             the cost of a document by its length
"""

import argparse
import itertools
import random
import tempfile
import time
from pathlib import Path

from benchmarks.daemon import endless, load, read_reuters, reuters_site, work_off
from tests.kafka.broker import Broker
from tests.service import wire_service
from tests.service.faults import Storm
from tests.service.harness import QUICK, Deployment, eventually
from tests.service.notifications.mocks import Receiver

_KILLS = ["kill"] * 4 + ["kill_all", "kill_while_joining"]
_OTHER_FAULTS = ["leave_and_join", "freeze", "restart_broker", "add_partitions", "refuse_output", "poison", "compress"]
_OTHER_FAULTS += ["abort", "slow_link", "cut_link", "reset_link", "undated", "tombstones", "recreate_topic"]


def faults(options):
    kinds = _KILLS + _OTHER_FAULTS + ["fail_webhook"] * options.webhooks + ["kill_console"] * 2 * options.edits
    plan = list(itertools.islice(itertools.cycle(kinds), options.faults))
    write_model = wire_service.write_notifying_model if options.webhooks else wire_service.write_model
    random.Random(options.seed).shuffle(plan)
    with tempfile.TemporaryDirectory() as folder, Broker(folder) as broker, Receiver() as receiver:
        model = write_model(Path(folder, "model"))
        with Deployment(broker.address, model, folder, **QUICK) as site:
            hours = wire_service.hours(4 * len(plan), options.seed)
            storm = Storm(site, broker, hours, options.seed, receiver if options.webhooks else None, options.edits)
            storm.run(announced(plan))
            got = storm.await_results()
    print("faults:", ", ".join(f"{name} {count}" for name, count in sorted(storm.inflicted.items())))
    print(f"{len(storm.sent):,} documents gave replay's {len(got.matches):,} matches and {len(got.digests):,} digests;")
    print(f"{got.repeats:,} were published again, each with its id and content; {storm.poisoned} records were rejected")
    if options.webhooks:
        print(f"the webhooks acknowledged them all, and {storm.notified.repeats:,} again")
    if options.edits:
        print("acknowledged and kept:", ", ".join(f"{count:,} {kind}" for kind, count in storm.editor.done.items()))


def announced(plan):
    for number, fault in enumerate(plan, 1):
        print(f"{number} of {len(plan)}: {fault}", flush=True)
        yield fault


def memory(options):
    with reuters_site() as site:
        load(site, itertools.islice(endless(read_reuters("all")), options.documents))
        replica = site.start().wait_ready()
        for tenth in range(1, 11):
            goal, resident = options.documents * tenth // 10, []
            while not resident or replica.metric("filterd_documents_total") < goal:
                resident.append(replica.metric("process_resident_memory_bytes"))
                time.sleep(0.5)
            print(f"up to {goal:>9,} documents: at most {max(resident) / 1e6:.0f} MB", flush=True)
        eventually(lambda: replica.metric("filterd_consumer_lag") == 0, "the last matches")
        counts = {name: replica.metric(f"filterd_{name}_total") for name in ("matches", "digests", "restarts")}
        print(", ".join(f"{count:,.0f} {name}" for name, count in counts.items()))


def length(_):
    """Each step joins ten times as many stories into one document. The amount of text stays the same."""
    stories = read_reuters("all")[:20_000]
    with reuters_site() as site:
        replica, before = site.start().wait_ready(), None
        work_off(site, replica, list(itertools.islice(endless(read_reuters("train")), 5000)))
        for joined in (1, 10, 100, 1000):
            texts = ["\n\n".join(s["text"] for s in stories[at : at + joined]) for at in range(0, len(stories), joined)]
            values = list(itertools.islice(endless([{"text": text} for text in texts]), 3 * len(texts)))
            each = work_off(site, replica, values)[0] / len(values)
            growth = f", {each / before:.1f} times the last" if before else ""
            print(f"{sum(map(len, values)) / len(values):>9,.0f} bytes: {each * 1e6:,.0f} CPU µs a document{growth}")
            before = each


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    runs = {run.__name__: run for run in (faults, memory, length)}
    parser.add_argument("run", choices=runs)
    parser.add_argument("--faults", type=int, default=300)
    parser.add_argument("--webhooks", action="store_true", help="also notify two webhooks, and make one fail")
    parser.add_argument("--edits", action="store_true", help="also edit and judge live profiles, and kill the console")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--documents", type=int, default=1_000_000)
    options = parser.parse_args()
    runs[options.run](options)


if __name__ == "__main__":
    main()
