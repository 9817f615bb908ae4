"""A real `filterd console` process of a deployment, and calls to it."""

import http.client
import json
import uuid
from typing import NamedTuple
from urllib.parse import quote

from tests.service import wire_service
from tests.service.harness import PATIENCE, Replica, eventually

TOKEN = "a-token-for-the-tests-only"


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class Console(Replica):
    def __init__(self, site, **settings):
        defaults = {"console_listen": "127.0.0.1:0", "console_token": TOKEN, "encoder": "none"}
        super().__init__(site, "console", **defaults | settings)
        self.site = site

    def call(self, method, path, body=None, **headers):
        """Headers are keywords, such as `if_match`. One that is None is left out."""
        named = {"authorization": f"Bearer {TOKEN}"} | {key.replace("_", "-"): value for key, value in headers.items()}
        connection = http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=PATIENCE)
        try:
            content = json.dumps(body) if isinstance(body, dict | list) else body
            connection.request(method, path, content, {key: value for key, value in named.items() if value is not None})
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def wait_ready(self):
        eventually(lambda: self.call("GET", "/api/profiles?limit=1").status == 200, "the console")
        return self

    def fetch(self, path):
        answer = self.call("GET", path)
        assert answer.status == 200, answer.text
        return answer.json

    def put(self, name, **keys):
        answer = self.call("PUT", profile_path(name), keys)
        assert answer.status in (200, 201), answer.text
        return answer

    def delete(self, name):
        assert self.call("DELETE", profile_path(name)).status == 204

    def issue(self, name, role, *owners):
        """Make a token, and return the header that sends it."""
        answer = self.call("POST", "/api/tokens", {"name": name, "role": role, "owners": owners})
        assert answer.status == 201, answer.text
        return {"authorization": f"Bearer {answer.json['token']}"}

    def judge(self, profile, document, relevant):
        feedback = {"profile": profile, "doc_id": document["id"], "relevant": relevant, "document": document}
        answer = self.call("POST", "/api/feedback", feedback)
        assert answer.status == 202, answer.text

    def judgements(self, name):
        return {one["doc_id"]: one["relevant"] for one in self.fetch(f"{profile_path(name)}/judgements")["judgements"]}

    def matching(self, *subjects):
        """Return the profiles that match a story, which must be the same in every partition.

        Changes are applied in order, so a replica that has a new sentinel has every change before it.
        """
        site, word = self.site, f"w{uuid.uuid4().hex}"
        self.put("sentinel", rule=word)
        text = f"{wire_service.text('probe', *subjects)} Probe {word}."

        def probed():
            ids = {part.partition: uuid.uuid4().hex for part in site.partitions("documents")}
            for partition, doc_id in ids.items():
                site.send([{"id": doc_id, "text": text}], partition=partition)
            matches = site.await_routing()
            names = [frozenset(one["profile"] for one in matches if one["doc_id"] == sent) for sent in ids.values()]
            return all("sentinel" in matched for matched in names) and names

        (names,) = set(eventually(probed, "the sentinel"))
        return names - {"sentinel"}


def profile_path(name):
    return f"/api/profiles/{quote(name, safe='')}"
