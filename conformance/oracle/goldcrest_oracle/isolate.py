"""Runs a peer in a child process, because both crash, hang or corrupt memory on some models.

A fork costs far more than a small model does, so one child takes many calls.
"""

import os
import resource
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import NoReturn

from .case import Array

TIME_LIMIT_SECONDS = 120
# Bounds how long a heap that a peer has corrupted stays in use.
CALLS_PER_CHILD = 500

Call = Callable[[], list[Array]]


def serve(parent: Connection) -> NoReturn:
    """Answers calls until the parent closes its end."""
    try:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        silence = os.open(os.devnull, os.O_WRONLY)
        for descriptor in (1, 2):
            os.dup2(silence, descriptor)
        while True:
            call = parent.recv()
            signal.alarm(TIME_LIMIT_SECONDS)
            result: list[Array] | str
            try:
                result = call()
            except Exception as error:  # noqa: BLE001 - the peers refuse with many types
                result = " ".join(str(error).split())
            signal.alarm(0)
            parent.send(result)
    finally:
        os._exit(1)


class Child:
    def __init__(self) -> None:
        self.calls = 0
        self.connection, other_end = Pipe()
        self.pid = os.fork()
        if self.pid == 0:
            self.connection.close()
            serve(other_end)
        other_end.close()

    def end(self) -> str:
        """Waits for the process, and says how it ended."""
        self.connection.close()
        status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return signal.Signals(-status).name if status < 0 else str(status)


# At most one. A process that is forked from this one must start its own.
idle: list[Child] = []
os.register_at_fork(after_in_child=idle.clear)


def isolated(call: Call) -> list[Array] | str:
    """Gives what `call` returns, or the reason why it did not. `call` must be picklable."""
    child = idle.pop() if idle else Child()
    child.calls += 1
    try:
        child.connection.send(call)
        result: list[Array] | str = child.connection.recv()
    except (EOFError, ConnectionError):
        ending = child.end()
        # An earlier model may have done the damage, so only a new child's death counts.
        return f"died with {ending}" if child.calls == 1 else isolated(call)
    if child.calls < CALLS_PER_CHILD:
        idle.append(child)
    else:
        child.end()
    return result
