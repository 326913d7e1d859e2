"""A Gymnasium environment on today's LLVM, and a client for optswarm's search jobs.

Importing it registers "optswarm/llvm-v0".
"""

import gymnasium

from .datasets import benchmarks
from .env import CompilerEnv
from .errors import (
    BadRequestError,
    CompilerCrashError,
    LimitError,
    NotFoundError,
    ObservationError,
    OptswarmError,
    ServiceError,
)
from .jobs import Jobs
from .results import EpisodeResult, write_results
from .server import Server
from .vector import VectorEnv

__all__ = [
    "BadRequestError",
    "CompilerCrashError",
    "CompilerEnv",
    "EpisodeResult",
    "Jobs",
    "LimitError",
    "NotFoundError",
    "ObservationError",
    "OptswarmError",
    "Server",
    "ServiceError",
    "VectorEnv",
    "benchmarks",
    "write_results",
]

# The environment keeps its own order of calls; wrappers for that would hide fork() and the rest.
gymnasium.register(
    "optswarm/llvm-v0",
    entry_point="optswarm.env:CompilerEnv",
    vector_entry_point="optswarm.vector:VectorEnv",
    order_enforce=False,
    disable_env_checker=True,
)
