"""What the process has learnt of each model on each server: its limits, and the options that it refuses."""

import json
import re
from typing import Any

from rlm_frames.claude.failures import Failure
from rlm_frames.claude.limiter import Limiter
from rlm_frames.claude.providers import takes_json_schemas

# A request can do without these. Each has the words by which a 400 names it.
_OPTIONAL = {
    "output_config": re.compile(r"(?i)output.?(config|format)|structured.?output|grammar|schema|\beffort\b"),
    "thinking": re.compile(r"(?i)thinking"),
}
_ABOUT_ONE_SCHEMA = re.compile(r"(?i)grammar|schema")


class Endpoint:
    """One model of one account."""

    def __init__(self, takes_schemas: bool) -> None:
        self.limiter = Limiter()
        self.surcharge: float | None = None
        """The factor on list prices that its last reply was billed at."""
        self._takes_schemas = takes_schemas
        self._refused: set[tuple[str, str | None]] = set()

    def fitted(self, request: dict[str, Any]) -> dict[str, Any]:
        """Leave out what would be refused."""
        request = dict(request)
        if not self._takes_schemas and (config := request.pop("output_config", {})).keys() - {"format"}:
            request["output_config"] = {name: value for name, value in config.items() if name != "format"}
        for option in _OPTIONAL.keys() & request.keys() if self._refused else ():
            if {(option, None), (option, json.dumps(request[option]))} & self._refused:
                del request[option]
        return request

    def learns_from(self, failure: Failure, request: dict[str, Any]) -> bool:
        """Tell whether the request was refused for an option, which is left out from now on."""
        for option, naming in _OPTIONAL.items():
            if failure.kind == "rejection" and option in request and naming.search(failure.message):
                value = json.dumps(request[option]) if _ABOUT_ONE_SCHEMA.search(failure.message) else None
                self._refused.add((option, value))
                return True
        return False


_endpoints: dict[tuple[object, ...], Endpoint] = {}


def endpoint_for(client: Any, model: str) -> Endpoint:
    key = type(client), str(client.base_url), hash(getattr(client, "api_key", None)), model
    return _endpoints.get(key) or _endpoints.setdefault(key, Endpoint(takes_json_schemas(client, model)))
