"""Long runs of the daemon on a real broker.

python -m benchmarks.soak faults [--faults 300] [--seed 1]   the long form of the fault suite
python -m benchmarks.soak memory [--documents 1000000]       memory while a huge backlog is worked off
python -m benchmarks.soak length                             the cost of a document by its length
"""

import argparse
import itertools
import tempfile
import time
from pathlib import Path

from benchmarks.daemon import endless, load, read_reuters, reuters_site, work_off
from tests.kafka.broker import ThreeBrokers
from tests.service.faults import Storm, plan_of, storm_site
from tests.service.harness import eventually
from tests.service.notifications.mocks import Receiver


def faults(options):
    plan = plan_of(options.faults, options.seed)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        with ThreeBrokers(folder) as kafka, Receiver() as receiver, storm_site(kafka, folder) as site:
            storm = Storm(site, kafka, receiver, plan, options.seed)
            storm.run()
            got = storm.await_results()
    for fault, count in storm.inflicted.most_common():
        print(f"{count:4} {fault}, {storm.seconds[fault] / count:.1f} s each")
    print(f"{len(storm.sent):,} documents gave replay's {len(got.matches):,} matches and {len(got.digests):,} digests;")
    print(f"{got.repeats:,} were published again, each with its id and content; {storm.poisoned} records were rejected")
    print(f"the webhooks acknowledged them all, and {storm.notified.repeats:,} again")
    print("acknowledged and kept:", ", ".join(f"{count:,} {kind}" for kind, count in storm.editor.done.items()))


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
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new folder, to keep the logs of `faults` in")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--documents", type=int, default=1_000_000)
    options = parser.parse_args()
    runs[options.run](options)


if __name__ == "__main__":
    main()
