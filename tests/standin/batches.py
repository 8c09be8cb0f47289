"""The Message Batches API. A batch is answered at once, and ends when `is_held` is not set."""

import json
import re

from tests.standin import rules
from tests.standin.replies import Fault


class Batches:
    def __init__(self, server):
        self._server, self.results, self.is_held, self.polls = server, {}, False, 0
        self.is_offered, self.cancelled = True, []

    def create(self, body):
        if not self.is_offered:
            raise Fault(404, "Not found")
        names = [entry["custom_id"] for entry in body["requests"]]
        is_named = all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)
        rules.require(
            is_named and 0 < len(set(names)) == len(names) <= 100_000, "custom_id must be distinct and plain"
        )
        name = f"msgbatch_{len(self.results) + 1}"
        # The API gives results in no order.
        self.results[name] = [self._result(entry) for entry in reversed(body["requests"])]
        return self.status(name)

    def _result(self, entry):
        try:
            rules.require("stream" not in entry["params"], "stream is not supported in a batch")
            message, _ = self._server.reply_to(self._server.checked(entry["params"]), discount=0.5)
            result = {"type": "succeeded", "message": message}
        except Fault as fault:
            result = {"type": "errored", "error": fault.body}
        return {"custom_id": entry["custom_id"], "result": result}

    def status(self, name):
        if name not in self.results:
            raise Fault(404, "No such batch")
        self.polls += 1
        results = None if self.is_held else f"{self._server.url}/v1/messages/batches/{name}/results"
        return {
            "id": name,
            "type": "message_batch",
            "processing_status": "ended" if results else "in_progress",
            "results_url": results,
        }

    def cancel(self, name):
        self.cancelled.append(name)
        return self.status(name)

    def lines(self, name):
        return "".join(json.dumps(result) + "\n" for result in self.results[name]).encode()
