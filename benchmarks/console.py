"""The console and a replica with many live profiles, all made through the API, on Reuters and a real broker.

python -m benchmarks.console [--profiles 10000] [--judged 2000]
"""

import argparse
import itertools
import json
import random
import re
import statistics
import tempfile
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from benchmarks.daemon import cpu_seconds, endless, load, read_reuters, work_off
from filterd.kafka.reader import PartitionReader
from tests.kafka.broker import Broker
from tests.service.console.client import Console
from tests.service.harness import Deployment, eventually

_TRIES = 10
_BACKLOG = 5000
_ROUNDS = 3
_VERDICTS_A_PROFILE = 6


def definitions(stories, count):
    """Yield a profile for each story drawn, with that story: a rule, keywords or its headline, in turn."""
    chance = random.Random(0)
    words_of = [sorted(set(re.findall(r"\b[a-z]{5,}\b", story["text"].lower()))) for story in stories]
    spread = Counter(itertools.chain.from_iterable(words_of))
    telling = [[word for word in words if 3 <= spread[word] <= len(stories) / 100] for words in words_of]
    usable = [
        (story, words) for story, words in zip(stories, telling, strict=True) if len(words) > 2 and story["title"]
    ]
    for number, (story, words) in enumerate(chance.choices(usable, k=count)):
        first, second, third = chance.sample(words, 3)
        kinds = {"rule": f"{first} AND ({second} OR {third})"}, {"keywords": [first, second]}
        yield f"p{number}", (*kinds, {"description": story["title"].capitalize()})[number % 3], story


def populate(site, console, count, judged):
    stories, chance = read_reuters("train"), random.Random(1)
    profiles, began = list(definitions(stories, count)), time.perf_counter()
    with ThreadPoolExecutor(4) as pool:
        for done, _ in enumerate(pool.map(lambda one: console.put(one[0], **one[1]), profiles), 1):
            if done % 1000 == 0:
                print(f"{done:,} profiles in {time.perf_counter() - began:.0f} s", flush=True)
    for name, _, story in [one for one in profiles if "rule" not in one[1]][:judged]:
        for document in (story, *chance.sample(stories, _VERDICTS_A_PROFILE - 1)):
            console.judge(name, document, document is story)


def seconds_of(act, *arguments):
    began = time.perf_counter()
    act(*arguments)
    return time.perf_counter() - began


def report(what, seconds):
    print(
        f"{what}: median {statistics.median(seconds) * 1000:,.0f} ms, worst {max(seconds) * 1000:,.0f} ms", flush=True
    )


def edit(site, console, reader):
    """Change a profile, and send probes until one of them is its match."""
    word = f"w{uuid.uuid4().hex}"
    reader.follow(site.cluster.ends(site.partitions("matches")))
    console.put("p2", description="Coffee export quotas", keywords=["coffee"], always=word)
    while True:
        site.send([{"id": uuid.uuid4().hex, "title": word, "text": word}])
        if any(word.encode() in record.value for record in reader.poll(0.1)):
            return


def time_pages(console, stories):
    def succeeds(method, path, body=None):
        answer = console.call(method, path, body)
        assert answer.status == 200, answer.text

    matches = console.fetch("/api/matches?limit=100")["matches"][:: 100 // _TRIES]
    pages = ["/", "/?view=digests", "/?profile={profile}", "/profiles", "/profiles?q={profile}", "/edit?name={profile}"]
    pages += ["/profile?name={profile}", "/document?profile={profile}&id={doc_id}", "/parts/tuning?name={profile}"]
    for page in (*pages, "/api/profiles", "/api/matches"):
        report(page, [seconds_of(succeeds, "GET", page.format(**match)) for match in matches])
    drafts = [keys for _, keys, _ in definitions(stories, 3 * _TRIES)]
    answers = [{"doc_id": one["id"], "relevant": at % 2 == 0, "document": one} for at, one in enumerate(stories[:20])]
    kinds = {"a rule": drafts[::3], "keywords": drafts[1::3], "a line": drafts[2::3]}
    kinds["three examples"] = [{"examples": stories[at : at + 3]} for at in range(0, 3 * _TRIES, 3)]
    kinds["a line and 20 answers"] = [keys | {"answers": answers} for keys in drafts[2::3]]
    for kind, own in kinds.items():
        report(f"a preview of {kind}", [seconds_of(succeeds, "POST", "/api/preview", draft) for draft in own])


def started_console(site):
    console = Console(site, encoder="auto").wait_ready()
    eventually(lambda: console.call("POST", "/api/preview", {"description": "Gold"}).status == 200, "previews", 600)
    return console


def measure(site):
    stories, began = read_reuters("test"), time.perf_counter()
    replica = site.start().wait_ready()
    print(f"a replica is ready in {time.perf_counter() - began:.1f} s, with {replica.peak_megabytes():,.0f} MB")
    stream = endless(stories, first_pass=random.randrange(1, 1000))
    work_off(site, replica, list(itertools.islice(stream, _BACKLOG)))

    def rates():
        cpu, wall = work_off(site, replica, list(itertools.islice(stream, _BACKLOG)))
        return _BACKLOG / cpu, _BACKLOG / wall

    for _ in range(_ROUNDS):
        alone, console = rates(), started_console(site)
        time.sleep(5)  # for it to read the recent matches
        cpu = cpu_seconds(console)
        beside, cpu = rates(), cpu_seconds(console) - cpu
        print(f"documents a CPU second: {alone[0]:,.0f} alone, {beside[0]:,.0f} beside the console; ", end="")
        print(f"a second: {alone[1]:,.0f} and {beside[1]:,.0f}; the console took {cpu:.1f} CPU s", flush=True)
        console.kill()

    console, reader = started_console(site), PartitionReader(site.cluster, wait=0.1)
    time_pages(console, stories)
    report("from the start of an edit to its match", [seconds_of(edit, site, console, reader) for _ in range(_TRIES)])
    print(f"the console has {console.peak_megabytes():,.0f} MB")


def prepare(site, count, judged):
    """Leave the topics with the profiles and their judgements, and no process running."""
    load(site, (json.dumps(story).encode() for story in read_reuters("train")))
    replica, console = site.start().wait_ready(), started_console(site)
    site.await_matching()
    populate(site, console, count, judged)
    eventually(lambda: site.committed("learn") == site.cluster.ends(site.partitions("feedback")), "the verdicts", 1800)
    replica.stop()
    console.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profiles", type=int, default=10_000)
    parser.add_argument("--judged", type=int, default=2000, help=f"how many have {_VERDICTS_A_PROFILE} judgements")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(folder, quick_start=False) as broker,
        Deployment(broker.address, None, folder) as site,
    ):
        prepare(site, options.profiles, options.judged)
        measure(site)


if __name__ == "__main__":
    main()
