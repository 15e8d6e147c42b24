"""What belongs to the whole process: its trace, and the workers in it."""
from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, Self
from weakref import WeakSet

from ._errors import FailedPreconditionError
from .lib import native

open_runtimes: WeakSet[object] = WeakSet()


@contextmanager
def trace(folder: str | os.PathLike[str],
          level: Literal["ring", "steps", "values"] = "steps") -> Iterator[None]:
    """Records the models that are loaded in the `with` block, and their workers, for `troupe trace`.

    A process has one recorder, so no model may be open when the block begins.
    """
    if open_runtimes:
        raise FailedPreconditionError("a trace must begin while no model or worker is open")
    settings = {"TROUPE_TRACE": os.path.abspath(folder), "TROUPE_TRACE_LEVEL": level}
    former = {name: os.environ[name] for name in settings if name in os.environ}
    os.makedirs(folder, exist_ok=True)
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            os.environ.pop(name, None)
        os.environ.update(former)


class Worker:
    """A worker in this process, as `troupe worker` is. Give its `address` to `load` in `cluster`.

    It runs any graph that it is sent. So beyond loopback it needs a `key`, which is a shared secret of 32
    bytes or more, or else `insecure`.
    """

    def __init__(self, listen: str = "127.0.0.1:0", *, key: bytes | None = None, insecure: bool = False):
        server = native.Worker(listen, key, insecure)
        self.address = server.target().rpartition("://")[2]
        self._server: native.Worker | None = server
        open_runtimes.add(self)

    def close(self) -> None:
        """Fails the steps that are running on it."""
        self._server = None
        open_runtimes.discard(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<troupe.Worker at {self.address}{'' if self._server else ' (closed)'}>"
