"""A strict stand-in for the Messages API. It proves plumbing, counts and cost, and nothing about Claude."""

from tests.standin.limits import RateLimits
from tests.standin.replies import Break, Fault, Reply, text, tool
from tests.standin.server import StandIn

__all__ = ["Break", "Fault", "RateLimits", "Reply", "StandIn", "text", "tool"]
