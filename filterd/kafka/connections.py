"""How a client connects, so that one silent broker does not hold up what the others can do.

This overrides private parts of kafka-python. tests/kafka/test_internals.py says which an upgrade has changed.
"""

import random
import socket
import time
from collections import deque
from collections.abc import Callable
from functools import cache
from typing import Any

from kafka import errors
from kafka.future import Future
from kafka.net.compat import KafkaNetClient
from kafka.net.connection import KafkaConnection
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.protocol.metadata import FindCoordinatorRequest, MetadataRequest

from filterd.kafka.failures import NoBrokerAnswers

_SECONDS_BEFORE_ASKING_ANOTHER = 0.5
_SECONDS_OF_SUSPECT_SILENCE = 3.0  # longer than a broker holds an empty fetch
_SECONDS_BETWEEN_WATCHES = 1.0
_SECONDS_AFTER_GIVING_UP = 1.0  # in which a broker is not connected to again
_FEWEST_BOOTSTRAP_CONNECTIONS = 4  # one address can stand for several brokers, as a load balancer's does
_FOR_ANY_BROKER = (MetadataRequest.API_KEY, FindCoordinatorRequest.API_KEY)
_READ_BYTES = 256 << 10
_SOCKET_OPTIONS = [
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    # Or the system would take megabytes at once, and a slow link would seem silent while it carries them.
    (socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 128 << 10),
    # Load balancers forget a quiet connection after minutes, and the system's first probe comes after hours.
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *([(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60)] if hasattr(socket, "TCP_KEEPIDLE") else []),
]

_NodeId = int | str  # a broker's number, or a name such as "bootstrap-0" or "coordinator-2"


def make_network(**config: Any) -> Any:
    """Return what a client talks through. Its requests time out by silence, and it never creates a topic."""
    addresses = config["bootstrap_servers"]
    config["bootstrap_servers"] = addresses * -(-_FEWEST_BOOTSTRAP_CONNECTIONS // len(addresses))
    config["socket_options"] = _SOCKET_OPTIONS
    selector = NetworkSelector(**config)
    network = KafkaNetClient(selector, _Connections(selector, **config))
    network.cluster.config["allow_auto_create_topics"] = False  # the clients ignore their own option
    return network


def send_to(network: Any, broker: int, request: Any) -> Any:
    """Return the future of a broker's answer. It fails if the client does not know the broker yet, or any more."""
    try:
        return network.send(broker, request)
    except errors.UnknownBrokerIdError:
        network.cluster.request_update()
        return Future().failure(errors.LeaderNotAvailableError(f"broker {broker} is not in the cluster"))


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    def __init__(self, selector: Any, /, **config: Any) -> None:
        super().__init__(selector, **config)
        self._failures: deque[str] = deque(maxlen=20)  # of the requests that any broker could have answered
        self._answered_last: tuple[str, int] | None = None
        self._ever_listed: set[str] = set()
        self._shunned_until: dict[_NodeId, float] = {}
        self._watch()

    def send(self, request: Any, node_id: _NodeId | None = None, request_timeout_ms: int | None = None) -> Any:
        """kafka-python picks one broker at random for what any can answer, and waits for it however long it takes."""
        send = super().send
        if node_id is not None and request.API_KEY not in _FOR_ANY_BROKER:
            return send(request, node_id, request_timeout_ms)

        def ask(node: Any) -> Any:
            asked = send(request, node.node_id, request_timeout_ms)
            asked.add_callback(self._note_answer, node)
            return asked.add_errback(self._note_failure)

        return _HedgedRequest(self._net, ask, self._likely_to_answer()).answer

    def get_connection(self, node_id: _NodeId, *arguments: Any, **options: Any) -> Any:
        if self.cluster.is_bootstrap(node_id):
            options["refresh_metadata_on_err"] = False
        connection = super().get_connection(node_id, *arguments, **options)
        if not isinstance(connection, _PatientConnection):
            connection.__class__, connection.opened_at = _PatientConnection, time.monotonic()
            self._ever_listed |= self._listed()
        return connection

    def connection_delay(self, node_id: _NodeId) -> float:
        """A joining consumer looks for another coordinator only during such a delay.

        kafka-python sets none for a frozen broker, as the system still accepts its connections.
        """
        delay: float = super().connection_delay(node_id)
        return max(delay, self._shunned_until.get(node_id, 0.0) - time.monotonic())

    async def _do_bootstrap(self, deadline: float | None) -> bool:
        pause = 0.05
        while not self.closed and (deadline is None or time.monotonic() < deadline):
            timeout_ms = None if deadline is None else (deadline - time.monotonic()) * 1000
            try:
                answer = await self.wait_for(self.send(self.cluster.metadata_request()), timeout_ms)
                self.cluster.update_metadata(answer)
            except errors.IncompatibleBrokerVersion:
                raise
            except Exception:  # it is among the failures, unless the time is up
                pass
            for seed in self.cluster.bootstrap_brokers():
                self.close(seed.node_id)
            if self.cluster.brokers():
                self.cluster.start_refresh_loop()
                return True
            await self._net.sleep(pause if deadline is None else min(pause, deadline - time.monotonic()))
            pause = min(2 * pause, 1.0)
        raise NoBrokerAnswers(*self._failures)

    async def _build_transport(self, *arguments: Any, **options: Any) -> Any:
        transport = await super()._build_transport(*arguments, **options)
        transport._sock.__class__ = _reading_widely(transport._sock.__class__)
        return transport

    def _likely_to_answer(self) -> list[Any]:
        """Return the brokers, best first. The bootstrap addresses come last, in case all the known brokers are gone."""

        def rank(node: Any) -> tuple[bool, bool, float]:
            connection = self._conns.get(node.node_id)
            is_free = connection is not None and connection.connected and not connection.in_flight_requests
            return not is_free, _address(node) != self._answered_last, random.random()

        brokers, silent = sorted(self.cluster.brokers(), key=rank), self._silent()
        known = set(map(_address, brokers))
        nodes = brokers + [seed for seed in self.cluster.bootstrap_brokers() if _address(seed) not in known]
        return [node for node in nodes if node.node_id not in silent] or nodes

    def _watch(self) -> None:
        """Ask the other brokers about a silent one, and give it up as soon as the cluster has."""
        if self.closed:
            return
        self._net.call_later(_SECONDS_BETWEEN_WATCHES, self._watch)
        for node_id, connection in self._silent().items():
            broker, listed = str(node_id).removeprefix("coordinator-"), self._listed()
            if broker in self._ever_listed - listed:
                self._shunned_until[node_id] = time.monotonic() + _SECONDS_AFTER_GIVING_UP
                connection.close(errors.RequestTimedOutError(f"broker {broker} is silent, and has left the cluster"))
            elif broker in listed and len(listed) > 1:
                self.cluster.request_update()

    def _silent(self) -> dict[_NodeId, Any]:
        return {
            node_id: connection
            for node_id, connection in self._conns.items()
            if connection.seconds_of_silence() > _SECONDS_OF_SUSPECT_SILENCE
        }

    def _listed(self) -> set[str]:
        return {str(broker.node_id) for broker in self.cluster.brokers()}

    def _note_answer(self, node: Any, _: object) -> None:
        self._answered_last = _address(node)

    def _note_failure(self, error: Exception) -> None:
        is_our_doing = isinstance(error, errors.NodeNotReadyError) or not error.args  # a back-off, or a closing
        if not is_our_doing:
            self._failures.append(str(error))


class _HedgedRequest:
    """Asks one broker after another, without waiting long for any. `answer` is the first that comes."""

    def __init__(self, selector: Any, ask: Callable[[Any], Any], nodes: list[Any]) -> None:
        self.answer = Future()
        self._selector, self._ask, self._unasked, self._unanswered = selector, ask, nodes, 0
        self._keep_asking()

    def _ask_next(self) -> None:
        if self._unasked and not self.answer.is_done:
            node = self._unasked.pop(0)
            self._unanswered += 1
            self._ask(node).add_callback(self._succeed).add_errback(self._fail, node)

    def _keep_asking(self) -> None:
        self._ask_next()
        if self._unasked and not self.answer.is_done:
            self._selector.call_later(_SECONDS_BEFORE_ASKING_ANOTHER, self._keep_asking)

    def _succeed(self, response: Any) -> None:
        if not self.answer.is_done:
            self.answer.success(response)

    def _fail(self, node: Any, error: Exception) -> None:
        self._unanswered -= 1
        self._unasked = [other for other in self._unasked if _address(other) != _address(node)]
        self._ask_next()
        if not self._unanswered and not self.answer.is_done:
            self.answer.failure(error)


def _address(node: Any) -> tuple[str, int]:
    return node.host, node.port


class _PatientConnection(KafkaConnection):  # type: ignore[misc]
    """On a slow link, a fixed time limit would fail the same large request for ever."""

    opened_at: float

    def seconds_of_silence(self) -> float:
        """Return for how long the broker has owed an answer while no byte has moved."""
        if self.transport is None:
            return time.monotonic() - self.opened_at
        if not self.in_flight_requests:
            return 0.0
        # Writing a later request shows nothing: the first bytes into a dead link always fit its buffer.
        is_alone = len(self.in_flight_requests) == 1
        moved_at: float = self.transport.last_activity if is_alone else self.transport.last_read
        first_sent_at: float = self.in_flight_requests[0][2]
        return time.monotonic() - max(moved_at, first_sent_at)

    def _request_timed_out(self, future: Any, sent_at: float, timeout_at: float) -> None:
        if self.closed or future.is_done:
            return
        seconds_left = self.config["request_timeout_ms"] / 1000 - self.seconds_of_silence()
        if seconds_left > 0:
            later = time.monotonic() + seconds_left
            self.net.call_at(later, lambda: self._request_timed_out(future, sent_at, later))
        else:
            super()._request_timed_out(future, sent_at, timeout_at)


@cache
def _reading_widely(kind: type) -> type:
    """kafka-python reads 4 KB at a time, and at each read another thread takes the interpreter."""

    class WideSocket(kind):  # type: ignore[misc]
        __slots__ = ()

        def recv(self, _: int) -> Any:
            return super().recv(_READ_BYTES)

    return WideSocket
