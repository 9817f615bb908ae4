"""The rule peer: a throwaway OpenSearch node on loopback, and its percolator.

micromamba create -p /opt/opensearch-peer -c conda-forge opensearch=3.5.0
export FILTERD_OPENSEARCH=/opt/opensearch-peer
"""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from filterd.api import Document
from filterd.rules.syntax import parse_rule
from filterd.rules.tree import Node, Not, Or, Term

PREFIX = os.environ.get("FILTERD_OPENSEARCH")
MOST_HITS = 10_000
_RULES_A_REQUEST = 20_000

# Its standard tokeniser keeps "opec's" whole. This one, which is also cheaper, splits words where filterd does.
_INDEX = {
    "settings": {
        "number_of_replicas": 0,
        "requests.cache.enable": False,
        "analysis": {
            "tokenizer": {
                "words": {"type": "char_group", "tokenize_on_chars": ["whitespace", "punctuation", "symbol"]}
            },
            "analyzer": {"default": {"tokenizer": "words", "filter": ["lowercase"]}},
        },
    },
    "mappings": {"properties": {"query": {"type": "percolator"}, "title": {"type": "text"}, "text": {"type": "text"}}},
}


class Percolator:
    def __init__(self, port: int) -> None:
        self._connection = HTTPConnection("127.0.0.1", port, timeout=600)

    def ask(self, method: str, path: str, body: Any = None) -> Any:
        content = body if body is None or isinstance(body, str) else json.dumps(body)
        self._connection.close()
        self._connection.request(method, path, content, {"Content-Type": "application/json"})
        response = self._connection.getresponse()
        answer = json.load(response)
        if response.status >= 300 or answer.get("errors") or answer.get("timed_out"):
            raise RuntimeError(f"OpenSearch refused {method} {path}: {str(answer)[:500]}")
        return answer

    def load(self, index: str, rules: Sequence[str]) -> None:
        """Store rules as structured queries, so that no search parses their text."""
        self.ask("PUT", f"/{index}", _INDEX)
        for start in range(0, len(rules), _RULES_A_REQUEST):
            lines = []
            for number, rule in enumerate(rules[start : start + _RULES_A_REQUEST], start):
                lines += [json.dumps({"index": {"_id": number}}), json.dumps({"query": _query_of(parse_rule(rule))})]
            self.ask("POST", f"/{index}/_bulk", "\n".join(lines) + "\n")
        self.ask("POST", f"/{index}/_refresh")
        self.ask("POST", f"/{index}/_forcemerge?max_num_segments=1")
        self.ask("POST", f"/{index}/_refresh")

    def matches(self, index: str, stories: Sequence[Document], batch: int) -> set[tuple[int, int]]:
        """Return the pairs of a story and a rule, by their numbers."""
        found = set()
        for start in range(0, len(stories), batch):
            some = [{"title": one.title, "text": [one.title, one.text]} for one in stories[start : start + batch]]
            percolate = {"field": "query", "documents": some}
            search = {"query": {"constant_score": {"filter": {"percolate": percolate}}}, "_source": False}
            hits = self.ask("POST", f"/{index}/_search", {**search, "size": MOST_HITS})["hits"]["hits"]
            if len(hits) == MOST_HITS:
                raise RuntimeError("a batch has more matches than one search returns")
            found |= {
                (start + slot, int(hit["_id"])) for hit in hits for slot in hit["fields"]["_percolator_document_slot"]
            }
        return found

    def cpu_seconds(self) -> float:
        """Return the node's CPU time. The client's is not counted."""
        time.sleep(1.1)  # the figure is cached for a second
        (node,) = self.ask("GET", "/_nodes/stats/process")["nodes"].values()
        return node["process"]["cpu"]["total_in_millis"] / 1000


def _query_of(node: Node) -> dict:
    """Translate the benchmarks' rules, whose words are in lower case. Lucene's slop also lets words swap."""
    if isinstance(node, Term) and " " in node.text:
        return {"match_phrase": {node.field or "text": {"query": node.text, "slop": node.slop}}}
    if isinstance(node, Term):
        return {"term": {node.field or "text": node.text}}
    if isinstance(node, Or):
        return {"bool": {"should": list(map(_query_of, node.operands))}}
    wanted = [_query_of(one) for one in node.operands if not isinstance(one, Not)]
    return {
        "bool": {
            "filter": wanted,
            "must_not": [_query_of(one.operand) for one in node.operands if isinstance(one, Not)],
        }
    }


@contextmanager
def running(prefix: str) -> Iterator[Percolator]:
    home = Path(prefix, "libexec", "opensearch")
    (home / "plugins").mkdir(exist_ok=True)  # the package leaves out this empty folder
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile("w+") as log:
        port = _configure(home, Path(name))
        user = "nobody" if os.geteuid() == 0 else None  # OpenSearch is not to be run as root
        for path in [Path(name), *Path(name).rglob("*")] if user else ():
            shutil.chown(path, user)
        environment = {
            "PATH": os.environ["PATH"],
            "OPENSEARCH_JAVA_HOME": f"{prefix}/lib/jvm",
            "OPENSEARCH_PATH_CONF": f"{name}/config",
            "OPENSEARCH_TMPDIR": name,
        }
        node = subprocess.Popen([home / "bin/opensearch"], cwd=name, env=environment, user=user, stdout=log, stderr=log)
        try:
            percolator = Percolator(port)
            if not _has_started(percolator, node):
                log.seek(0)
                raise RuntimeError(f"OpenSearch did not start:\n{log.read()[-3000:]}")
            yield percolator
        finally:
            node.kill()
            node.wait()


def _configure(home: Path, folder: Path) -> int:
    config = Path(shutil.copytree(home / "config", folder / "config"))
    options = (config / "jvm.options").read_text().splitlines()
    (config / "jvm.options").write_text("\n".join(line for line in options if "logs/" not in line))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {
        "discovery.type": "single-node",
        "network.host": "127.0.0.1",
        "http.port": port,
        "transport.port": 0,
        "path.data": str(folder / "data"),
        "path.logs": str(folder / "logs"),
        "cluster.routing.allocation.disk.threshold_enabled": False,
    }
    (config / "opensearch.yml").write_text("".join(f"{key}: {json.dumps(value)}\n" for key, value in settings.items()))
    return port


def _has_started(percolator: Percolator, node: subprocess.Popen) -> bool:
    deadline = time.monotonic() + 180
    while node.poll() is None and time.monotonic() < deadline:
        try:
            percolator.ask("GET", "/_cluster/health?wait_for_status=green")
            return True
        except (OSError, RuntimeError):
            time.sleep(0.5)
    return False
