"""Someone who keeps editing and judging live profiles during a storm, and knows what was acknowledged."""

import random
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import HTTPException

from tests.service.console.client import Console, profile_path
from tests.service.harness import PATIENCE, eventually
from tests.service.wire_service import SUBJECTS, story

_NAMES = [f"live-{number}" for number in range(6)]


class Editor:
    """The profiles have a route of their own. Each version of one has a word that always delivers."""

    def __init__(self, site, seed):
        self.site, self.chance, self.route = site, random.Random(seed), site.topic("desk")
        self.console = Console(site).wait_ready()
        self.words, self.verdicts, self.done = {}, {}, Counter()
        self.console.put("steady", rule="zinc", route=self.route)
        for replica in site.replicas[:-1]:
            eventually(lambda one=replica: 'profile="steady"' in one.get("/metrics")[1], "the first profile")

    @contextmanager
    def at_work(self):
        stopping = threading.Event()

        def work():
            while not stopping.wait(0.25):
                self._act(self.chance.choice(_NAMES))

        with ThreadPoolExecutor(1) as pool:
            self._working = pool.submit(work)
            try:
                yield
            finally:
                stopping.set()
            self._working.result()

    def await_progress(self):
        goal = self.done.total() + 3
        eventually(lambda: self.done.total() >= goal or self._working.done(), "more edits")
        if self._working.done():
            self._working.result()  # it has failed

    def replace_console(self):
        self.console.kill()
        self.console = Console(self.site)

    def await_results(self, sent):
        """A new console must show what was acknowledged, and the replicas must match by it."""
        self.replace_console()
        shown = self.console.wait_ready().fetch("/api/profiles")["profiles"]
        assert {one["name"]: one["always"] for one in shown if one["name"] in _NAMES} == self.words
        eventually(lambda: {name: self.console.judgements(name) for name in self.words} == self.verdicts, "verdicts")

        with_zinc = {one["id"] for one in sent if re.search(r"\bzinc\b", one["text"], re.IGNORECASE)}
        eventually(lambda: self._matched("steady") >= with_zinc, "the matches of the profile that was left alone")
        assert self._matched("steady") == with_zinc
        for part in self.site.partitions("documents"):
            probe = {"id": f"probe-{part.partition}", "text": " ".join(self.words.values())}
            self.site.send([probe], partition=part.partition)
            for name in self.words:
                eventually(lambda name=name, probe=probe: probe["id"] in self._matched(name), "the last edit's match")

    def _act(self, name):
        kind = self.chance.choice(["edits"] * 3 + ["judgements"] * 6 + ["deletions"]) if name in self.words else "edits"
        if kind == "edits":
            word, subject = f"version{self.done.total()}", self.chance.choice(sorted(SUBJECTS))
            keys = {"keywords": SUBJECTS[subject], "always": word, "route": self.route}
            self._insist("PUT", profile_path(name), keys, (200, 201))
            self.words[name] = word
            self.verdicts.setdefault(name, {})
        elif kind == "judgements":
            document, relevant = story(f"judged-{self.chance.randrange(5)}", "oil"), self.chance.random() < 0.5
            feedback = {"profile": name, "doc_id": document["id"], "relevant": relevant, "document": document}
            self._insist("POST", "/api/feedback", feedback, (202,))
            self.verdicts[name][document["id"]] = relevant
        else:
            self._insist("DELETE", profile_path(name), None, (204, 404))
            del self.words[name], self.verdicts[name]
        self.done[kind] += 1

    def _insist(self, method, path, body, statuses):
        """A call that was cut off may or may not have taken effect, so it is made again."""

        def is_acknowledged():
            console = self.console
            with suppress(OSError, HTTPException):
                if console.events("starting") and console.process.poll() is None:
                    answer = console.call(method, path, body)
                    assert answer.status in (*statuses, 503), answer.text
                    return answer.status in statuses
            time.sleep(0.2)
            return False

        eventually(is_acknowledged, f"{method} {path}", 4 * PATIENCE)  # every broker may have to start first

    def _matched(self, name):
        return {match["doc_id"] for match in self.site.read("desk") if match["profile"] == name}
