"""Let anyone, or any model, answer the product's real prompts through files."""

import itertools
import json
import time

from tests.standin.replies import Reply, text


class Relay:
    """Writes `NNNN.request.json` and waits for `NNNN.reply.json`.

    The reply is a list of content blocks, such as `[{"type": "tool_use", "name": "sql", "input": {...}}]`.
    Where the request asks for JSON output, it may be that JSON object itself.
    """

    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._numbers = folder, itertools.count(1 + len(list(folder.glob("*.request.json"))))

    def __call__(self, request):
        stem = self._folder / f"{next(self._numbers):04}"
        stem.with_suffix(".tmp").write_text(
            json.dumps(request, indent=1, ensure_ascii=False), encoding="utf-8"
        )
        stem.with_suffix(".tmp").rename(stem.with_suffix(".request.json"))
        while True:
            try:
                reply = json.loads(stem.with_suffix(".reply.json").read_text(encoding="utf-8"))
            except FileNotFoundError, ValueError:
                time.sleep(0.05)
            else:
                return Reply(reply if isinstance(reply, list) else [text(reply)])
