"""Loading a model."""
from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, Self

from ._errors import NotFoundError
from ._process import open_runtimes
from ._signature import Signature, names_of
from .lib import native

_ALLOW_SOFT_PLACEMENT = b"\x38\x01"  # as a ConfigProto


class Health(NamedTuple):
    """How a model's workers are. `state` is "ready", "recovering" or "failed", and `reason` says why."""
    state: str
    replicas: int
    ready_replicas: int
    restarts: int
    reason: str


class _Signatures(dict[str, Signature]):
    def __missing__(self, key: str) -> Signature:
        raise NotFoundError(f"the model has no signature '{key}'; it has {', '.join(self) or 'none'}")


class Model(Signature):
    """What `load` returns. It is itself the default signature, and `signatures` has them all by key.

    It lasts until it is closed, or until nothing refers to it or its signatures.
    """

    def __init__(self, path: str, model: native.Model, signature: str | None) -> None:
        rows = {row[0]: row for row in model.signatures()}
        self.path = path
        self.signatures: Mapping[str, Signature] = _Signatures(
            (key, Signature(model, *row)) for key, row in rows.items())
        if signature is not None:
            self.signatures[signature]  # fails if there is none
        row = rows.get(signature or (next(iter(rows)) if len(rows) == 1 else "serving_default"))
        super().__init__(model, *(row or (None, [], [])))
        self._is_closed = False
        open_runtimes.add(self)

    def health(self) -> Health:
        """Waits for no step and no worker."""
        state, replicas, ready, restarts, reason = self._model.health()
        return Health(("ready", "recovering", "failed")[state], replicas, ready, restarts,
                      reason.decode(errors="backslashreplace"))

    def close(self) -> None:
        """Cancels the steps that are running, and ends the workers that the model started."""
        self._is_closed = True
        self._model.close()
        open_runtimes.discard(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> str:
        raise TypeError("a troupe.Model cannot be pickled: pass its path, and load it in the other process")

    def __repr__(self) -> str:
        lines = "".join(f"\n  {signature!r}" for signature in self.signatures.values())
        return f"<troupe.Model {self.path!r}{' (closed)' if self._is_closed else ''}{lines}>"


def load(path: str | os.PathLike[str], *, signature: str | None = None,
         tags: str | Iterable[str] | None = None, threads: int = 0,
         precision: Literal["float32", "bfloat16", "int8"] | None = None,
         init: str | Iterable[str] = (), seed: int | None = None, processes: int = 0, replicas: int = 0,
         cluster: str | Iterable[str] | None = None, split: Literal["stages", "layers"] | None = None,
         place: Mapping[str, str] | None = None, key: bytes | None = None, insecure: bool = False,
         config: bytes = b"") -> Model:
    """Loads a SavedModel's folder, a folder of numbered versions, or a GraphDef file (.pb or .pbtxt).

    signature: the one that the model itself runs; by default the only one, else "serving_default".
    tags:      of the graph to load; by default the only set that the model has, else "serve".
    threads:   for one kernel; by default every core.
    precision: of the weights in products; by default they stay exact.
    init:      nodes to run after loading.
    seed:      runs in one thread, in an order that follows from this number.
    processes: splits the model over so many workers, which it starts on this host.
    replicas:  so many copies, each on workers of its own. A step goes to the least busy.
    cluster:   the "HOST:PORT" of running workers, to use in place of `processes`.
    split:     how the model is cut.
    place:     maps a glob of node names to the "JOB:N" where they must go.
    key:       the cluster's shared secret; `insecure` does without one beyond loopback.
    config:    a serialized ConfigProto.
    """
    model = native.Model(
        os.fsencode(path), None if tags is None else ",".join(names_of(tags)), threads, seed, processes,
        None if cluster is None else ",".join(names_of(cluster)), signature, precision, replicas, split,
        tuple(f"{glob}={task}" for glob, task in (place or {}).items()), names_of(init),
        _ALLOW_SOFT_PLACEMENT + config, key, insecure)
    return Model(os.fsdecode(path), model, signature)
