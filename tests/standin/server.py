"""The HTTP server: credentials, rules, rate limits, usage and the prompt cache."""

import collections
import contextlib
import itertools
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.standin import rules
from tests.standin.batches import Batches
from tests.standin.player import play
from tests.standin.replies import Fault, Reply

_MOST_BYTES = 32_000_000


class StandIn(ThreadingHTTPServer):
    """`script(request)` returns a Reply or a Fault, or None to let the player answer. It may also stall."""

    request_queue_size = 1024

    def __init__(self, port=0, latency=0.0, keeps_requests=True):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.latency, self.script, self.labels = latency, None, {}
        self.key = None
        """The only key accepted, where one is set."""
        self.limits, self.batches = None, Batches(self)
        self.requests, self.refused, self.usages = (
            collections.deque(maxlen=None if keeps_requests else 0) for _ in range(3)
        )
        self.in_flight = self.most_in_flight = 0
        self._lock, self._ids, self._cached = threading.Lock(), itertools.count(1), set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, request):
        self.checked(request)
        headers = self.limits.admit(rules.tokens(request)) if self.limits else {}
        return self.reply_to(request), headers

    def checked(self, request):
        try:
            rules.check(request)
        except Fault as fault:
            self.refused.extend([fault.message] * (fault.status == 400))
            raise
        return request

    def reply_to(self, request):
        self.requests.append(request)
        with self._counted():
            time.sleep(self.latency)
            reply = (self.script and self.script(request)) or play(request, self.labels)
        if isinstance(reply, Fault):
            raise reply
        return self._message(request, reply)

    @contextlib.contextmanager
    def _counted(self):
        with self._lock:
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            yield
        finally:
            with self._lock:
                self.in_flight -= 1

    def _message(self, request, reply: Reply):
        content = [
            b | {"id": f"toolu_{next(self._ids)}"} if b["type"] == "tool_use" else b for b in reply.content
        ]
        stop_reason = reply.stop_reason or (
            "tool_use" if any(b["type"] == "tool_use" for b in content) else "end_turn"
        )
        output = reply.output_tokens or rules.tokens(content)
        if output > request["max_tokens"]:
            content, stop_reason, output = (
                [{"type": "text", "text": "{"}],
                "max_tokens",
                request["max_tokens"],
            )
        if (
            content
            and request["model"] in rules.THINKING
            and request.get("thinking", {}).get("type") != "disabled"
        ):
            content.insert(
                0,
                {
                    "type": "thinking",
                    "thinking": "",
                    "signature": rules.signature(request, len(request["messages"])),
                },
            )
        usage = self._input_usage(request) | {"output_tokens": output}
        self.usages.append((request["model"], usage))
        message = {
            "id": f"msg_{next(self._ids)}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
        }
        return message | {
            "content": content,
            "stop_reason": stop_reason,
            "stop_sequence": None,
            "usage": usage,
        }

    def _input_usage(self, request):
        length = len(request["messages"])
        total, read, written = rules.tokens(rules.prefix(request, length)), 0, 0
        if "cache_control" in request and total >= rules.MODELS[request["model"]][2]:
            known = [n for n in range(1, length + 1) if rules.signature(request, n) in self._cached]
            read = rules.tokens(rules.prefix(request, known[-1])) if known else 0
            written = total - read
            self._cached.add(rules.signature(request, length))
        elif isinstance(system := request.get("system"), list) and "cache_control" in system[-1]:
            size, known = rules.tokens(rules.prefix(request, 0)), rules.signature(request, 0)
            if size >= rules.MODELS[request["model"]][2]:
                read, written = (size, 0) if known in self._cached else (0, size)
                self._cached.add(known)
        return {
            "input_tokens": total - read - written,
            "cache_creation_input_tokens": written,
            "cache_read_input_tokens": read,
        }


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        key = self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")
        try:
            if not key or self.server.key not in (None, key):
                raise Fault(401, "invalid API key")
            self._send(200, *self._routed(body))
        except Fault as fault:
            self._send(fault.status, fault.body, fault.headers)

    do_GET = do_POST

    def _routed(self, body):
        match self.command, *self.path.partition("?")[0].split("/")[1:]:
            case "POST", "v1", "messages":
                if len(body) > _MOST_BYTES:
                    raise Fault(413, "Request exceeds the maximum size")
                return self.server.answer(_parsed(body))
            case "POST", "v1", "messages", "batches":
                return self.server.batches.create(_parsed(body)), {}
            case "GET", "v1", "messages", "batches", name:
                return self.server.batches.status(name), {}
            case "GET", "v1", "messages", "batches", name, "results":
                return self.server.batches.lines(name), {}
        raise Fault(404, "Not found")

    def _send(self, status, body, headers):
        encoded = body if isinstance(body, bytes) else json.dumps(body).encode()
        # A client that timed out has gone.
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in {
                "content-type": "application/json",
                "content-length": len(encoded),
                **headers,
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(encoded)

    def log_message(self, *_):
        pass


def _parsed(body):
    try:
        return json.loads(body)
    except ValueError as error:
        raise Fault(400, "The body is not JSON") from error
