"""The HTTP server for /metrics, /healthz and /readyz."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from prometheus_client import CollectorRegistry, generate_latest

from filterd.errors import FilterdError

Check = Callable[[], list[str]]
"""Returns what is wrong, if anything."""


@contextmanager
def serve(listen: str, registry: CollectorRegistry, health: Check, readiness: Check) -> Iterator[str]:
    """Serve from a thread, and yield the address, in which a port of 0 has become the real one."""
    host, _, port = listen.rpartition(":")
    checks = {"/healthz": health, "/readyz": readiness}

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self._answer(200, generate_latest(registry), "text/plain; version=0.0.4")
            elif path in checks:
                faults = checks[path]()
                self._answer(503 if faults else 200, "\n".join([*(faults or ["ok"]), ""]).encode())
            else:
                self._answer(404, b"there are /metrics, /healthz and /readyz\n")

        do_HEAD = do_GET

        def _answer(self, status: int, body: bytes, kind: str = "text/plain") -> None:
            self.send_response_only(status)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            """Probes and scrapes are not news."""

    class Server(ThreadingTCPServer):
        address_family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
        allow_reuse_address = daemon_threads = True

        def handle_error(self, *_: object) -> None:
            """A client that hangs up is not news either."""

    try:
        server = Server((host.strip("[]"), int(port)), Handler)
    except OSError as error:
        raise FilterdError(f"cannot listen on {listen}: {error.strerror}; set --listen to another port") from None
    with server:
        threading.Thread(target=server.serve_forever, name="http", daemon=True).start()
        try:
            yield f"{host}:{server.server_address[1]}"
        finally:
            server.shutdown()
