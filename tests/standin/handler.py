"""HTTP for the stand-in: credentials, routes, and replies whole, streamed or broken."""

import contextlib
import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler

from tests.standin import streaming
from tests.standin.replies import Fault

_MOST_BYTES = 32_000_000
_SECONDS_BETWEEN_PINGS = 10


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        key = self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")
        self._is_streaming = False
        # A client that timed out has gone.
        with contextlib.suppress(ConnectionError):
            try:
                if not key or self.server.key not in (None, key):
                    raise Fault(401, "invalid API key")
                if len(body) > _MOST_BYTES:
                    raise Fault(413, "Request exceeds the maximum size")
                self._route(body)
            except Fault as fault:
                if self._is_streaming:
                    self._stream([fault.body], None, {})
                else:
                    self._send(fault.page or fault.body, fault.status, fault.headers)

    do_GET = do_POST

    def _route(self, body):
        if fault := self.server.proxy and self.server.proxy(self.path, body):
            raise fault
        batches = self.server.batches
        match self.command, *self.path.partition("?")[0].split("/")[1:]:
            case "POST", *_, "v1", "messages":
                return self._answer(_parsed(body))
            case "POST", *_, "publishers", "anthropic", "models", action:
                request = _parsed(body) | {"model": action.partition(":")[0].replace("%40", "@")}
                return self._answer({name: request[name] for name in request if name != "anthropic_version"})
            case "POST", "v1", "messages", "batches":
                return self._send(batches.create(_parsed(body)))
            case "GET", "v1", "messages", "batches", name:
                return self._send(batches.status(name))
            case "POST", "v1", "messages", "batches", name, "cancel":
                return self._send(batches.cancel(name))
            case "GET", "v1", "messages", "batches", name, "results":
                return self._send(batches.lines(name))
            case "GET", "v1", "models", name:
                return self._send(self.server.model(name))
        raise Fault(404, "Not found")

    def _answer(self, request):
        is_streamed = isinstance(request, dict) and request.get("stream") and self.server.can_stream
        with self._kept_alive() if is_streamed else contextlib.nullcontext():
            message, broken, headers = self.server.answer(request)
        if is_streamed:
            self._stream(self.server.on_the_way(streaming.events(message)), broken, headers)
        else:
            self._send(message, headers=headers, is_cut=bool(broken))

    @contextlib.contextmanager
    def _kept_alive(self):
        """Send pings while a slow script, such as the relay, works on its reply."""

        def ping():
            with contextlib.suppress(ConnectionError):
                while not is_answered.wait(_SECONDS_BETWEEN_PINGS):
                    self._begin_stream({})
                    self._chunk(streaming.encoded(streaming.PING))

        is_answered, pinger = threading.Event(), threading.Thread(target=ping, daemon=True)
        pinger.start()
        try:
            yield
        finally:
            is_answered.set()
            pinger.join()

    def _stream(self, events, broken, headers):
        self._begin_stream(headers)
        how, pace = broken and broken.how, self.server.seconds_an_event
        pieces = list(map(streaming.encoded, itertools.islice(events, broken and broken.events)))
        pieces += [streaming.encoded(how.body)] if isinstance(how, Fault) else []
        for piece in pieces if pace else filter(None, [b"".join(pieces)]):
            self.server.is_closed.wait(pace)
            self._chunk(piece)
        while how in ("silence", "pings") and not self.server.is_closed.wait(0.05):
            if how == "pings":
                self._chunk(streaming.encoded(streaming.PING))
        if how == "cut":
            self.close_connection = True
        else:
            self._chunk(b"")

    def _begin_stream(self, headers):
        if not self._is_streaming:
            self._is_streaming = True
            self._begin(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked", **headers})

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _send(self, body, status=200, headers=(), is_cut=False):
        encoded = body if isinstance(body, bytes) else json.dumps(body).encode()
        self._begin(
            status, {"content-type": "application/json", "content-length": len(encoded), **dict(headers)}
        )
        self.wfile.write(encoded[: len(encoded) // 2] if is_cut else encoded)
        self.close_connection |= is_cut

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass


def _parsed(body):
    try:
        return json.loads(body)
    except ValueError as error:
        raise Fault(400, "The body is not JSON") from error
