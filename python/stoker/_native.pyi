import os
from collections.abc import Sequence
from typing import Any, final

__all__ = [
    "VERSION",
    "Lease",
    "NoGpuError",
    "Request",
    "cards",
    "load_yaml",
    "parse_mib",
    "usable_cpus",
]

VERSION: str

class NoGpuError(RuntimeError): ...

@final
class Lease:
    @property
    def indices(self) -> list[int]: ...
    @property
    def mask(self) -> str: ...
    def release(self) -> None: ...
    def forget(self) -> None: ...

@final
class Request:
    def __new__(
        cls,
        count: int,
        memory_mib: int | None,
        exclude: Sequence[str],
        visible: str | None,
        has_booked: bool,
    ) -> Request: ...
    def try_book(self) -> tuple[Lease | None, str, float]: ...
    def close(self) -> None: ...

def cards() -> list[dict[str, Any]]: ...
def load_yaml(path: str | os.PathLike[str], numbers_as_text: bool) -> Any: ...
def parse_mib(text: str) -> int: ...
def usable_cpus() -> int: ...
