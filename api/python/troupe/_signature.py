"""Signatures, and the ways to run one."""
from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from ._arrays import NAMES, Array, dtype_of
from ._errors import FailedPreconditionError, InvalidArgumentError, NotFoundError
from .lib import native

if TYPE_CHECKING:
    from concurrent.futures import Future


def names_of(names: str | Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _milliseconds(timeout: float | None) -> int:
    if timeout is None:
        return 0
    if not timeout > 0:
        raise InvalidArgumentError(f"a timeout must be above 0 seconds, or None, but is {timeout}")
    return math.ceil(min(timeout * 1000, 2 ** 62))


class TensorInfo(NamedTuple):
    """An input or an output. A size is None where it may vary, and so is `shape` if the rank may."""
    tensor: str
    type: str
    dtype: np.dtype[Any] | None
    shape: tuple[int | None, ...] | None
    optional: bool

    def __str__(self) -> str:
        sizes = ["..."] if self.shape is None else ["?" if size is None else str(size) for size in self.shape]
        return f"{self.type}[{','.join(sizes)}]"


def _describe(rows: Iterable[native._Tensor]) -> Mapping[str, TensorInfo]:
    return MappingProxyType({
        name: TensorInfo(
            tensor, NAMES.get(code, str(code)), dtype_of(code),
            None if dims is None else tuple(None if size < 0 else size for size in dims), bool(optional))
        for name, tensor, code, dims, optional, is_target in rows if not is_target})


class _FeedTypes(dict[str, int]):
    """The types of a signature's inputs, and of the other tensors that have been fed."""

    def __init__(self, model: native.Model, inputs: list[native._Tensor]) -> None:
        super().__init__((row[0], row[2]) for row in inputs)
        self._model, self._inputs = model, ", ".join(self) or "none"

    def __missing__(self, name: str) -> int:
        try:
            self[name] = self._model.type_of(name)
        except NotFoundError:
            raise NotFoundError(f"'{name}' is no tensor, and no input (those are: {self._inputs})") from None
        return self[name]


class Signature:
    """A function of a model. Any number of threads may call it at once.

    `inputs` and `outputs` map names to `TensorInfo`.
    """

    def __init__(self, model: native.Model, key: str | None, inputs: list[native._Tensor],
                 outputs: list[native._Tensor]) -> None:
        self.key = key
        self.inputs = _describe(inputs)
        self.outputs = _describe(outputs)
        self._model = model
        self._types = _FeedTypes(model, inputs)
        self._required = {name for name, info in self.inputs.items() if not info.optional}
        self._fetches = tuple(self.outputs)
        self._targets = {row[0]: row[1] for row in outputs if row[0] not in self.outputs}
        self._effects = tuple(self._targets)

    def __call__(self, /, *values: object, **feeds: object) -> dict[str, Array]:
        """Takes the inputs by name, or a lone input by position, and returns every output by name."""
        if values or feeds.keys() != self._required or self.key is None:
            feeds = self._complete(values, feeds)
        return self._model.run(feeds, self._types, self._fetches, self._effects, self.key, 0)

    def _complete(self, values: tuple[object, ...], feeds: dict[str, object]) -> dict[str, object]:
        if self.key is None:
            raise InvalidArgumentError(
                "the model has no default signature: take one of its `signatures`, or name the fetches")
        if values:
            names = list(self._required or self.inputs)
            if len(values) != 1 or len(names) != 1 or names[0] in feeds:
                raise TypeError(f"give each input once and by name: {', '.join(self.inputs)}")
            feeds[names[0]] = values[0]
        if feeds.keys() <= self.inputs.keys() and (missing := self._required - feeds.keys()):
            raise InvalidArgumentError(f"{self.key} lacks a value for {', '.join(sorted(missing))}")
        return feeds

    def _step(self, feeds: Mapping[str, object] | None, fetches: str | Iterable[str] | None,
              targets: str | Iterable[str], timeout: float | None,
              named: dict[str, object]) -> tuple[Any, ...]:
        fed, run = dict(**(feeds or {}), **named), names_of(targets)
        if fetches is None and not run:
            fed, fetches, run = self._complete((), fed), self._fetches, self._effects
        fetched = () if fetches is None else names_of(fetches)
        return fed, self._types, fetched, run, self.key, _milliseconds(timeout)

    def run(self, feeds: Mapping[str, object] | None = None, fetches: str | Iterable[str] | None = None, *,
            targets: str | Iterable[str] = (), timeout: float | None = None,
            **named: object) -> dict[str, Array]:
        """Runs one step, and returns the fetches by name.

        A name is one of the signature's, or any "node" or "node:N" of the graph. Feeds may also be given as
        keywords. `targets` are nodes to run for their effects. With neither fetches nor targets, it returns
        every output. `timeout` is in seconds.
        """
        return self._model.run(*self._step(feeds, fetches, targets, timeout, named))

    def submit(self, feeds: Mapping[str, object] | None = None, fetches: str | Iterable[str] | None = None, *,
               targets: str | Iterable[str] = (), timeout: float | None = None,
               **named: object) -> Future[dict[str, Array]]:
        """As `run`, but returns a future at once. The arrays that were fed must not change until it is done.

        Cancelling the future cancels the step.
        """
        from . import _futures
        return _futures.start(self._model, self._step(feeds, fetches, targets, timeout, named))

    async def run_async(self, feeds: Mapping[str, object] | None = None,
                        fetches: str | Iterable[str] | None = None, *, targets: str | Iterable[str] = (),
                        timeout: float | None = None, **named: object) -> dict[str, Array]:
        """As `run`, for asyncio. Cancelling the task cancels the step."""
        from asyncio import wrap_future
        return await wrap_future(self.submit(feeds, fetches, targets=targets, timeout=timeout, **named))

    def partial_run(self, feeds: str | Iterable[str], fetches: str | Iterable[str], *,
                    targets: str | Iterable[str] = ()) -> PartialRun:
        """Begins a step that is fed and fetched bit by bit. Name here all that it will be given and asked."""
        return PartialRun(self, names_of(feeds), names_of(fetches), names_of(targets))

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(f"{name}: {info}" for name, info in side.items())
                           for side in (self.inputs, self.outputs))
        return f"{self.key}({inputs}) -> ({outputs})"


def _tensor(declared: Mapping[str, TensorInfo], name: str) -> str:
    return declared[name].tensor if name in declared else name


class PartialRun:
    """A step that waits for the rest of its feeds. Closing it abandons what it has not yet done."""

    def __init__(self, signature: Signature, feeds: tuple[str, ...], fetches: tuple[str, ...],
                 targets: tuple[str, ...]) -> None:
        names = (*(_tensor(signature.inputs, name) for name in feeds),
                 *(_tensor(signature.outputs, name) for name in fetches),
                 *(signature._targets.get(name, name) for name in targets))
        self._signature = signature
        self._handle = signature._model.set_up(names, len(feeds), len(fetches))

    def run(self, feeds: Mapping[str, object] | None = None, fetches: str | Iterable[str] = (),
            **named: object) -> dict[str, Array]:
        """Gives some of the feeds, and returns the fetches that need no others. Each is used once."""
        signature, handle = self._signature, self._handle
        if handle is None:
            raise FailedPreconditionError("the partial run is closed")
        given = dict(**(feeds or {}), **named)
        fed = {_tensor(signature.inputs, name): value for name, value in given.items()}
        if len(fed) < len(given):
            raise InvalidArgumentError("a tensor is fed under two names")
        tensors = {name: _tensor(signature.outputs, name) for name in names_of(fetches)}
        results = signature._model.resume(fed, signature._types, tuple(set(tensors.values())), handle)
        return {name: results[tensor] for name, tensor in tensors.items()}

    def close(self) -> None:
        self._handle = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
