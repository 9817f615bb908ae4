import socket
import threading
import urllib.request
from contextlib import ExitStack

import numpy as np
from prometheus_client import generate_latest

from filterd.service.health import MOST_CONNECTIONS, serve
from filterd.service.metrics import Metrics
from filterd.service.quality.precision import Outcome
from filterd.service.settings import DaemonSettings


def test_metric_series_stay_bounded_with_100000_profiles():
    names = ['a "quoted"\nname', *(f"p{number}" for number in range(100_000))]
    metrics = Metrics(DaemonSettings().profile_series)
    metrics.show_model("v1", names)
    metrics.deliveries.count_matches(np.array(names, object), np.full(len(names), 0.5))
    metrics.deliveries.count_documents(dict.fromkeys(names, 1), np.array([0.1]))
    metrics.precision.count(Outcome(name, relevant=True, matched=False) for name in names)
    samples = [sample for family in metrics.registry.collect() for sample in family.samples]
    assert len(samples) < 3500
    for name in ("filterd_matches_total", "filterd_held_total", "filterd_judged_total"):
        assert sum(sample.value for sample in samples if sample.name == name) == len(names)
    assert rb'profile="a \"quoted\"\nname"' in generate_latest(metrics.registry)


def test_the_highest_score_is_inside_a_finite_bucket():
    metrics = Metrics(1)
    metrics.deliveries.count_matches(np.array(["p"], object), np.ones(1))
    for bound, count in (("0.99", 0), ("1.0", 1)):
        labels = {"profile": "(other)", "le": bound}
        assert metrics.registry.get_sample_value("filterd_match_score_bucket", labels) == count


def test_slow_clients_get_no_thread_and_keep_no_probe_out():
    with serve("127.0.0.1:0", Metrics(1).registry, list, list) as address, ExitStack() as slow:
        threads, port = threading.active_count(), int(address.rpartition(":")[2])
        clients = [
            slow.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in range(2 * MOST_CONNECTIONS)
        ]
        clients[-1].sendall(b"GET /healthz HTTP/1.1\r\nHost: sl")
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{address}/healthz", timeout=60) as answer:
            assert answer.read() == b"ok\n"
        assert threading.active_count() <= threads
        assert clients[0].recv(1) == b""  # it has made way
        clients[-1].sendall(b"ow\r\n\r\n")
        assert clients[-1].recv(100).startswith(b"HTTP/1.0 200 OK")
