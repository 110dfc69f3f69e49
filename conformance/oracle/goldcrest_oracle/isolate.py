"""Runs a peer in a child process, because both crash, hang or corrupt memory on some models."""

import os
import pickle
import resource
import signal
from collections.abc import Callable

from .case import Array

TIME_LIMIT_SECONDS = 120


def isolated(run: Callable[[], list[Array]]) -> list[Array] | str:
    """Gives what `run` returns, or the reason why it did not."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.alarm(TIME_LIMIT_SECONDS)
            silence = os.open(os.devnull, os.O_WRONLY)
            for descriptor in (1, 2):
                os.dup2(silence, descriptor)
            result: list[Array] | str
            try:
                result = run()
            except Exception as error:  # noqa: BLE001 - the peers refuse with many types
                result = " ".join(str(error).split())
            with os.fdopen(writer, "wb") as pipe:
                pickle.dump(result, pipe)
            os._exit(0)
        finally:
            os._exit(1)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        reply = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status != 0:
        return f"died with {signal.Signals(-status).name if status < 0 else status}"
    answer: list[Array] | str = pickle.loads(reply)
    return answer
