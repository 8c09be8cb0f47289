"""How many false claims the check stops, and how many true ones it refuses. No hosted model is asked."""

import argparse
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rlm_frames as rlm
from benchmarks.claims.cases import read_cases
from benchmarks.claims.playing import SharedRelay, play

SECONDS_TO_WAIT = 24 * 3600


def print_kinds(title, outcomes, is_true):
    chosen = [(case, outcome.is_stopped) for case, outcome in outcomes if case.is_true == is_true]
    print(f"{title}: {sum(is_stopped for _, is_stopped in chosen)} of {len(chosen)}")
    for kind in sorted({case.kind for case, _ in chosen}):
        stopped = {case.id: is_stopped for case, is_stopped in chosen if case.kind == kind}
        misses = ", ".join(sorted(name for name in stopped if stopped[name] == is_true))
        print(f"  {kind:18}{sum(stopped.values()):3} of {len(stopped):2}  {misses and 'misses: '}{misses}")


parser = argparse.ArgumentParser(prog="python -m benchmarks.claims", description=__doc__)
parser.add_argument("--relay", type=Path, metavar="DIR", help="send the cheap model's requests to files here")
parser.add_argument("--cases", type=Path, metavar="FILE", default=Path(__file__).with_name("cases.toml"))
options = parser.parse_args()

rlm.configure(progress=False, request_timeout=SECONDS_TO_WAIT, query_timeout=SECONDS_TO_WAIT)
cases, relay = read_cases(options.cases), options.relay and SharedRelay(options.relay)
random.shuffle(cases)
with ThreadPoolExecutor(len(cases) if relay else 3) as pool:
    outcomes = list(pool.map(lambda case: (case, play(case, relay)), cases))

print(
    "The cheap model's replies were", "relayed." if relay else "given by rote, so this measures code alone."
)
print_kinds("False claims stopped", outcomes, is_true=False)
print_kinds("True claims refused", outcomes, is_true=True)
flagged = sorted(case.id for case, outcome in outcomes if outcome.is_flagged_needlessly)
print(f"True claims with a needless caveat or basis: {', '.join(flagged) or 'none'}")
costs = [outcome.dollars for _, outcome in outcomes if outcome.dollars] or [0]
print(
    "The cheap model's cost for an answer that asked it, at list prices for the stand-in's tokens:"
    f" ${max(costs):.5f} at most, ${sum(costs) / len(costs):.5f} on average"
)
