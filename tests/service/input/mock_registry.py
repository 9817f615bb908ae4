"""A Schema Registry on loopback, with the calls that filterd makes."""

import base64
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import UUID

import fastavro

USER, PASSWORD = "reader", "open sesame"
AUTHOR = {"type": "record", "name": "Author", "fields": [{"name": "name", "type": "string"}]}
FIELDS = {"id": "string", "body": ["null", "string"], "author": "Author"}
STORY = {"type": "record", "name": "Story", "fields": [{"name": name, "type": kind} for name, kind in FIELDS.items()]}
AVRO, JSON, PROTOBUF, UNKNOWN = 1, 2, 3, 4
GUID = UUID("ff80c3fe-0001-4000-8000-00000000feff")
# In the context of the topic "staged", the same id is another schema, and its reference another too.
SWAPPED = STORY | {"fields": [STORY["fields"][0] | {"name": "title"}, *STORY["fields"][1:]]}
PEN_NAME = AUTHOR | {"fields": [{"name": "pen_name", "type": "string"}]}

_ANSWERS = {
    f"/schemas/ids/{AVRO}": {
        "schema": json.dumps(STORY),
        "references": [{"name": "Author", "subject": "people/author", "version": 1}],
    },
    "/subjects/people%2Fauthor/versions/1": {"schema": json.dumps(AUTHOR)},
    f"/schemas/ids/{JSON}": {"schema": "{}", "schemaType": "JSON"},
    f"/schemas/ids/{PROTOBUF}": {"schema": "message A {}", "schemaType": "PROTOBUF"},
    "/subjects/%3A.staging%3Apeople%2Fauthor/versions/1": {"schema": json.dumps(PEN_NAME)},
}
_ANSWERS[f"/schemas/guids/{GUID}"] = _ANSWERS[f"/schemas/ids/{AVRO}"]
_ANSWERS[f"/schemas/ids/{AVRO}?subject=staged-value"] = _ANSWERS[f"/schemas/ids/{AVRO}"] | {
    "schema": json.dumps(SWAPPED),
    "subject": ":.staging:staged-value",
}


def framed(schema_id, record):
    body = io.BytesIO()
    if schema_id == AVRO:
        fastavro.schemaless_writer(body, fastavro.parse_schema([AUTHOR, STORY])[1], record)
    else:
        body.write(json.dumps(record).encode())
    return b"\0" + schema_id.to_bytes(4) + body.getvalue()


class MockRegistry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.is_down, self.requests = f"http://127.0.0.1:{self.server_port}", False, 0
        self.settings = {
            "schema_registry_url": self.url,
            "schema_registry_username": USER,
            "schema_registry_password": PASSWORD,
        }
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        path = self.path if self.path in _ANSWERS or "=unlisted" in self.path else self.path.partition("?")[0]
        if self.server.is_down:
            self._answer(503, {})
        elif self.headers["Authorization"] != "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode():
            self._answer(401, {"error_code": 401})
        elif path in _ANSWERS:
            self._answer(200, _ANSWERS[path])
        else:
            self._answer(404, {"error_code": 40403 if path.startswith("/schemas/ids/") else 404})

    def _answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass
