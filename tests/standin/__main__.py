import argparse
import contextlib
import csv
from pathlib import Path

from tests.standin.relay import Relay
from tests.standin.rows import plain
from tests.standin.server import StandIn

parser = argparse.ArgumentParser(
    prog="python -m tests.standin", description="Serve a stand-in for the Messages API on loopback."
)
parser.add_argument("--port", type=int, required=True)
parser.add_argument(
    "--latency", type=float, default=0.0, metavar="SECONDS", help="wait this long before each reply"
)
parser.add_argument(
    "--labels", type=Path, metavar="FILE.csv", help="label rows by their text, from columns text,label"
)
parser.add_argument(
    "--relay", type=Path, metavar="DIR", help="write each request here and wait for a reply file"
)
parser.add_argument(
    "--thinking", type=int, metavar="TOKENS", help="think this long at medium effort, and a quarter at low"
)
parser.add_argument(
    "--output-config", choices=["obeyed", "ignored", "refused"], default="obeyed", help="as other servers do"
)
options = parser.parse_args()

server = StandIn(options.port, latency=options.latency, keeps_requests=False)
server.output_config = options.output_config
if options.thinking is not None:
    server.thinking = options.thinking
if options.labels:
    with options.labels.open(newline="", encoding="utf-8-sig") as file:
        server.labels = {plain(row["text"]): row["label"] for row in csv.DictReader(file)}
if options.relay:
    server.script = server.review_script = Relay(options.relay)
print(f"ANTHROPIC_BASE_URL={server.url}", flush=True)
with contextlib.suppress(KeyboardInterrupt):
    server.serve_forever()
