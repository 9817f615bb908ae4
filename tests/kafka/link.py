"""A network link on loopback that can be slowed down, cut, or made to reset its connections."""

import socket
import threading
import time
from contextlib import suppress

_PIECE_BYTES = 16 << 10
_BUFFER_BYTES = 128 << 10  # as on a real link; loopback's megabytes would hide how slow it is


class Link:
    """Forwards `address` to a port. `rate` is in bytes a second, each way, and is shared by all connections."""

    def __init__(self, port):
        self.rate = None
        self._port = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._whole = threading.Event()
        self._whole.set()
        self._free_at = {"up": 0.0, "down": 0.0}
        self._sockets = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """Pass nothing on, and tell neither end."""
        self._whole.clear()

    def mend(self):
        self.rate = None
        self._whole.set()

    def reset(self):
        for end in list(self._sockets):
            _shut(end)

    def close(self):
        _shut(self._listener)
        self._listener.close()
        self.mend()
        self.reset()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._connect, args=[self._listener.accept()[0]], daemon=True).start()

    def _connect(self, client):
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self._port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._sockets |= {client, server}
            answers = threading.Thread(target=self._forward, args=(server, client, "down"), daemon=True)
            answers.start()
            self._forward(client, server, "up")
            answers.join()
            self._sockets -= {client, server}

    def _forward(self, source, sink, direction):
        with suppress(OSError):
            while piece := source.recv(_PIECE_BYTES):
                self._whole.wait()
                if rate := self.rate:
                    due = self._free_at[direction] = max(self._free_at[direction], time.monotonic()) + len(piece) / rate
                    time.sleep(max(0.0, due - time.monotonic()))
                sink.sendall(piece)
        self._whole.wait()
        _shut(source)
        _shut(sink)


def _shut(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
