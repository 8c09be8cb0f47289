"""The stand-in's state and its answers: rules, rate limits, thinking, usage and the bill."""

import collections
import contextlib
import itertools
import threading
import time
from http.server import ThreadingHTTPServer

from tests.standin import billing, rules
from tests.standin.batches import Batches
from tests.standin.handler import Handler
from tests.standin.player import is_review, play
from tests.standin.replies import Break, Fault, Reply

_THINKING_BY_EFFORT = {"low": 0.25, "medium": 1, "high": 2.5, "xhigh": 5, "max": 10}


class StandIn(ThreadingHTTPServer):
    """`script(request)` returns a Reply, a Fault or a Break, or None to let the player answer."""

    request_queue_size = 1024

    def __init__(self, port=0, latency=0.0, keeps_requests=True):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.latency, self.seconds_an_event, self.script, self.labels = latency, 0, None, {}
        self.key = None
        """The only key accepted, where one is set."""
        self.thinking = 600
        """The tokens that a model thinks for at medium effort. They use up `max_tokens`."""
        self.output_config = "obeyed"
        """Other servers have it "ignored" or "refused"."""
        self.can_stream, self.bytes_per_token, self.inference_geo = True, rules.BYTES_PER_TOKEN, "global"
        self.retires_at = {}
        self.proxy, self.on_the_way = None, iter
        """`proxy(path, body)` may return a Fault in place of the API, and `on_the_way` alters events."""
        self.bill = 0.0
        """The dollars of all that was served, whether or not it arrived."""
        self.limits, self.batches = None, Batches(self)
        self.review_script = None
        """Takes the place of `script` for the checks on an answer's sentences, which go in `reviews`."""
        self.requests, self.reviews, self.refused, self.usages = (
            collections.deque(maxlen=None if keeps_requests else 0) for _ in range(4)
        )
        self.in_flight = self.most_in_flight = 0
        self.is_closed = threading.Event()
        self._lock, self._ids = threading.Lock(), itertools.count(1)
        self._cache, self._paused = billing.PromptCache(), set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.is_closed.set()
        self.shutdown()
        self.server_close()

    def model(self, name):
        if name not in rules.MODELS:
            raise Fault(404, f"model: {name}")
        window, most_output, _ = rules.MODELS[name]
        return {
            "id": name,
            "type": "model",
            "lifecycle": "deprecated" if name in self.retires_at else "active",
            "retires_at": self.retires_at.get(name),
            "max_input_tokens": window,
            "max_tokens": most_output,
        }

    def answer(self, request):
        """Return the message, how it breaks on its way if it does, and the headers."""
        self.checked(request)
        headers = self.limits.admit(rules.tokens(request)) if self.limits else {}
        return *self.reply_to(request), headers

    def checked(self, request):
        try:
            rules.check(request, self._paused)
        except Fault as fault:
            self.refused.extend([fault.message] * (fault.status == 400))
            raise
        return request

    def reply_to(self, request, discount=1.0):
        kept, script = (
            (self.reviews, self.review_script) if is_review(request) else (self.requests, self.script)
        )
        kept.append(request)
        if self.output_config != "obeyed" and "output_config" in request:
            rules.require(self.output_config == "ignored", "output_config: Extra inputs are not permitted")
            request = {name: value for name, value in request.items() if name != "output_config"}
        with self._counted():
            time.sleep(self.latency)
            scripted = script and script(request)
            if isinstance(scripted, Fault):
                raise scripted
            broken = scripted if isinstance(scripted, Break) else None
            reply = (broken.reply if broken else scripted) or play(request, self.labels)
        message = self._message(request, reply)
        self._charge(request["model"], message["usage"], broken, discount)
        return message, broken

    def _charge(self, model, usage, broken, discount):
        """A broken reply is billed whole, unless the server gave up before the model began to write."""
        if broken and isinstance(broken.how, Fault) and broken.events <= 1:
            usage = usage | {"output_tokens": 0}
            discount *= broken.events
        with self._lock:
            self.usages.append((model, usage))
            self.bill += billing.dollars(rules.model_of(model), usage) * discount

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

    def _thinking_tokens(self, request):
        """Return None where the model does not think."""
        model = rules.model_of(request["model"])
        if model not in rules.THINKING or request.get("thinking", {}).get("type") == "disabled":
            return None
        # A greeting takes no thought.
        if rules.tokens(request["messages"][0]) < 25:
            return 0
        usual = "high" if model == "claude-sonnet-5-5" else "medium"
        return int(self.thinking * _THINKING_BY_EFFORT[request.get("output_config", {}).get("effort", usual)])

    def _message(self, request, reply: Reply):
        content = [
            b | {"id": f"toolu_{next(self._ids)}"} if b["type"] == "tool_use" else b for b in reply.content
        ]
        stop_reason = reply.stop_reason or (
            "tool_use" if any(b["type"] == "tool_use" for b in content) else "end_turn"
        )
        thinking, room = self._thinking_tokens(request), request["max_tokens"]
        output = reply.output_tokens or rules.tokens(content) + (thinking or 0)
        if output > room:
            content = [{"type": "text", "text": "{"}] if (thinking or 0) < room else []
            stop_reason, output = "max_tokens", room
        length = len(request["messages"])
        if thinking is not None and stop_reason != "schema_enforcement_failed":
            content.insert(
                0, {"type": "thinking", "thinking": "", "signature": rules.signature(request, length)}
            )
        if stop_reason == "pause_turn":
            turns = [*request["messages"], {"role": "assistant", "content": content}]
            self._paused.add(rules.signature(request | {"messages": turns}, length + 1))
        usage = self._cache.usage(request, self.bytes_per_token)
        return {
            "id": f"msg_{next(self._ids)}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": content,
            "stop_reason": stop_reason,
            "stop_sequence": None,
            "stop_details": reply.stop_details,
            "usage": usage | {"output_tokens": output, "inference_geo": self.inference_geo},
        }
