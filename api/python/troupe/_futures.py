"""Futures for started steps, and the thread that resolves them. It is imported on first use."""
from __future__ import annotations

import os
import threading
from concurrent.futures import Future
from typing import Any

from ._arrays import Array
from .lib import native


class _Resolver:
    def __init__(self) -> None:
        self.reset()
        os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        # A step may finish before its future is here. Whichever comes second resolves it.
        self._futures: dict[native.Step, Future[dict[str, Array]]] = {}
        self._early: set[native.Step] = set()

    def start(self, model: native.Model, arguments: tuple[Any, ...]) -> Future[dict[str, Array]]:
        with self._lock:
            if self._thread is None:
                self._thread = threading.Thread(target=self._serve, name="troupe-futures", daemon=True)
                self._thread.start()
        step = model.start(*arguments)
        future: Future[dict[str, Array]] = Future()
        future.add_done_callback(lambda done: step.cancel() if done.cancelled() else None)
        with self._lock:
            if step not in self._early:
                self._futures[step] = future
                return future
            self._early.remove(step)
        self._resolve(step, future)
        return future

    def _serve(self) -> None:
        while True:
            self._collect(native.finished_steps())

    def _collect(self, steps: list[native.Step]) -> None:
        for step in reversed(steps):
            with self._lock:
                future = self._futures.pop(step, None)
                if future is None:
                    self._early.add(step)
                    continue
            self._resolve(step, future)

    @staticmethod
    def _resolve(step: native.Step, future: Future[dict[str, Array]]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(step.results())
            except Exception as error:
                future.set_exception(error.with_traceback(None))


start = _Resolver().start
