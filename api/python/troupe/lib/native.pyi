from collections.abc import Callable, Mapping
from typing import Any

from numpy.typing import NDArray

version: str

# name, tensor, type, dims, is_optional, is_target
_Tensor = tuple[str, str, int, list[int] | None, int, int]
_Arrays = dict[str, NDArray[Any]]

def connect(
    error: Callable[[int, bytes], Exception],
    to_feed: Callable[[object, int, str], NDArray[Any]],
    from_fetch: Callable[[tuple[int, ...], int, Any], NDArray[Any]],
    ndarray: type,
    dtypes: tuple[object, ...],
    /,
) -> None: ...
def finished_steps() -> list[Step]: ...

class Step:
    def results(self) -> _Arrays: ...
    def cancel(self) -> None: ...

class Model:
    def __init__(
        self, path: bytes, tags: str | None, threads: int, seed: int | None, processes: int, cluster: str | None,
        signature: str | None, precision: str | None, replicas: int, split: str | None, place: tuple[str, ...],
        init: tuple[str, ...], config: bytes, key: bytes | None, insecure: bool,
    ) -> None: ...
    def run(
        self, feeds: dict[str, Any], types: Mapping[str, int], fetches: tuple[str, ...], targets: tuple[str, ...],
        signature: str | None, timeout_ms: int, /,
    ) -> _Arrays: ...
    def start(
        self, feeds: dict[str, Any], types: Mapping[str, int], fetches: tuple[str, ...], targets: tuple[str, ...],
        signature: str | None, timeout_ms: int, /,
    ) -> Step: ...
    def set_up(self, names: tuple[str, ...], feed_count: int, fetch_count: int, /) -> object: ...
    def resume(
        self, feeds: dict[str, Any], types: Mapping[str, int], fetches: tuple[str, ...], handle: object, /,
    ) -> _Arrays: ...
    def type_of(self, name: str, /) -> int: ...
    def signatures(self) -> list[tuple[str, list[_Tensor], list[_Tensor]]]: ...
    def health(self) -> tuple[int, int, int, int, bytes]: ...
    def close(self) -> None: ...

class Worker:
    def __init__(self, listen: str, key: bytes | None, insecure: bool, /) -> None: ...
    def target(self) -> str: ...
