"""One daemon under real pages, news and oversized loads: its peak memory, and its matches beside replay's.

python -m benchmarks.loads
"""

import gzip
import random
import subprocess
import tempfile
import time
from pathlib import Path

from kafka import KafkaProducer
from msgspec.json import decode, encode
from xxhash import xxh3_64_intdigest

from benchmarks.corpora import CORPORA
from benchmarks.daemon import read_reuters
from filterd import api
from filterd.core.limits import MAX_DOCUMENT_BYTES
from filterd.kafka.reader import PartitionReader
from tests.kafka.broker import Broker
from tests.service.harness import FILTERD, Deployment, eventually, write_documents

_RULES = 3000
_POPULAR_WORD = "omnipresent0"  # in no other load
_SAME_IN_BOTH = ("id", "profile", "doc_id", "score", "timestamp", "title", "why", "model", "meta")


def pages():
    with gzip.open(CORPORA / "pages" / "pages.jsonl.gz") as lines:
        return [{"id": f"page-{number}", "html": decode(line)["html"]} for number, line in enumerate(lines)]


def logs():
    """They compress a thousandfold, so that one fetch holds them all."""
    line = "2024-01-01 12:00:00 INFO worker finished job with status ok after 12 ms\n"
    return [{"id": f"log-{number}", "text": line * (726_000 // len(line))} for number in range(300)]


def popular():
    chance = random.Random(0)
    words = [f"w{number}x" for number in range(5000)]
    return [{"id": f"popular-{n}", "text": " ".join([_POPULAR_WORD, *chance.sample(words, 20)])} for n in range(1000)]


def longest():
    return [{"id": "longest", "text": "1,0," * (MAX_DOCUMENT_BYTES // 4 - 10)}]


def write_model(path):
    """The Reuters topics, rules that all hold on the popular documents, and some that the other loads meet."""
    rules = {f"popular-{number}": f"{_POPULAR_WORD} OR other{number}" for number in range(_RULES)}
    rules |= {"logs": '"status ok"', "figures": '"1,0"~1 OR 1*', "german": "und OR der"}
    profiles = [api.Profile(name, api.Settings(rule=rule)) for name, rule in rules.items()]
    api.save_model(api.train(profiles, labelled=api.read_documents(CORPORA / "reuters" / "train.jsonl.gz")), path)


def hashes(values):
    """Millions of matches are compared by hash, without `source` and `duplicate_of`, which rightly differ."""
    return {xxh3_64_intdigest(encode([match[key] for key in _SAME_IN_BOTH])) for match in map(decode, values)}


def replayed(model, documents):
    with subprocess.Popen([*FILTERD, "replay", model, documents], stdout=subprocess.PIPE) as replay:
        return hashes(replay.stdout)


def published(site, reader, starts):
    ends = site.cluster.ends(starts)
    return hashes(record.value for part, end in ends.items() for record in reader.read(part, starts[part], end))


def main():
    loads = {
        "pages": pages(),
        "Reuters": read_reuters("all"),
        "logs": logs(),
        "popular": popular(),
        "16 MiB": longest(),
    }
    with tempfile.TemporaryDirectory() as folder, Broker(folder, quick_start=False) as broker:
        write_model(model := Path(folder, "model"))
        options = {"compression_type": "zstd", "batch_size": 8 << 20, "max_request_size": 2 * MAX_DOCUMENT_BYTES}
        with (
            Deployment(broker.address, model, folder) as site,
            KafkaProducer(bootstrap_servers=broker.address, linger_ms=2000, **options) as producer,
        ):
            replica, reader = site.start().wait_ready(), PartitionReader(site.cluster)
            for name, documents in loads.items():
                expected = replayed(model, write_documents(Path(folder, "load.jsonl"), documents))
                starts, began = site.cluster.ends(site.partitions("matches")), time.monotonic()
                site.send(documents, producer=producer)
                goal = sum(starts.values()) + len(expected)
                eventually(lambda goal=goal: site.count("matches") >= goal, "the matches", 1200)
                site.await_matching()
                seconds = time.monotonic() - began
                verdict = "the same as" if published(site, reader, starts) == expected else "DIFFERENT from"
                print(
                    f"{name}: {len(documents):,} documents, {len(expected):,} matches in {seconds:.0f} s, "
                    f"{verdict} replay's; peak so far {replica.peak_megabytes():.0f} MB",
                    flush=True,
                )
            restarts, stalls = replica.metric("filterd_restarts_total"), len(replica.events("stage stalled"))
            print(f"{restarts:.0f} restarts, {stalls} stalls")


if __name__ == "__main__":
    main()
