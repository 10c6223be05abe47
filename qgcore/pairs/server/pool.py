"""Sending many requests side by side, within the token budget, and none whose reply is already stored."""

from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import NamedTuple

from qgcore.pairs.server.client import Client
from qgcore.pairs.server.endpoint import Endpoint
from qgcore.pairs.server.prompts import Request
from qgcore.pairs.server.session import Reply, Session
from qgcore.pairs.server.tokens import TokenMeter
from qgcore.storage import formats

_MIN_QUEUED = 128  # they keep the server busy while earlier replies are scored, or one request is slow


class _Queued(NamedTuple):
    key: str
    request: Request
    reply: Future[Reply | None]  # None once any request has raised


class RequestPool:
    """The threads through which a process asks its server. They bound its open requests, however many shards it has."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._client = Client(endpoint)
        self._threads = ThreadPoolExecutor(endpoint.concurrency)
        self._max_queued = max(_MIN_QUEUED, 4 * endpoint.concurrency)
        self._meters: dict[str | None, TokenMeter] = {}  # by work folder

    def replies(self, requests: Iterable[Request], session: Session) -> Generator[Reply, None, None]:
        """Yield the reply to each request, in order. After a failure no more are sent, and the open ones are stored."""
        folder = session.work_folder
        meter = self._meters.setdefault(folder, TokenMeter(folder, self._endpoint.token_budget))
        failures: list[Exception] = []

        def ask(key: str, request: Request) -> Reply | None:
            try:
                return None if failures else session.load(key) or self._send(key, request, session, meter)
            except Exception as error:
                failures.append(error)
                return None

        unsent = iter(requests)
        queued: deque[_Queued] = deque()
        try:
            while True:
                for request in islice(unsent, self._max_queued - len(queued)):
                    key = self._key(request)
                    queued.append(_Queued(key, request, self._threads.submit(ask, key, request)))
                if not queued:
                    return
                reply = queued[0].reply.result()
                if reply is None:
                    raise failures[0]
                key, request, _ = queued.popleft()
                session.count(key, reply, request.paragraph)
                yield reply
        finally:
            wait([entry.reply for entry in queued if not entry.reply.cancel()])
            meter.save()

    def _key(self, request: Request) -> str:
        """Digest what the user decides about a request. The default fields, which follow the server, are left out."""
        endpoint = self._endpoint
        return formats.digest([endpoint.model, endpoint.options, endpoint.temperature, endpoint.seed, request.messages])

    def _send(self, key: str, request: Request, session: Session, meter: TokenMeter) -> Reply:
        meter.require_budget()
        reply = self._client.reply(request, meter.add)
        session.store(key, reply)
        return reply
