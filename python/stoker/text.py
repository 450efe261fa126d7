"""GPT-2 tokens, the same as tiktoken's, with no download; and padding."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._threads import thread_count

__all__ = ["EOT", "decode", "encode", "encode_batch", "pad"]

EOT = 50256
"""The token that ends a document."""

Tokens = NDArray[np.int64]


def encode(text: str, *, eot: bool = True) -> Tokens:
    """The tokens of `text`, then `EOT`. `<|endoftext|>` in the text is ordinary text.

    >>> stoker.text.encode("Hello world").tolist()
    [15496, 995, 50256]
    """
    return _native.encode(text, eot)


def encode_batch(
    texts: Iterable[str], *, eot: bool = True, threads: int | None = None
) -> list[Tokens]:
    """`encode` for each text, on all usable cores unless `threads` says otherwise.

    >>> [len(tokens) for tokens in stoker.text.encode_batch(["a b c", ""], eot=False)]
    [3, 0]
    """
    if isinstance(texts, str):
        raise TypeError("encode_batch takes several texts; for one, use encode")
    return _native.encode_batch(list(texts), eot, thread_count(threads))


def decode(tokens: Any, *, errors: str = "replace") -> str:
    """The text of a list, array or tensor of tokens.

    Tokens can end inside a character; `errors` is that of `bytes.decode`.

    >>> stoker.text.decode([15496, 995, 50256])
    'Hello world<|endoftext|>'
    """
    return _native.spell(_as_tokens(tokens)).decode("utf-8", errors)


def pad(
    batch: Iterable[Any],
    *,
    pad_id: int = 0,
    side: Literal["left", "right"] = "right",
    max_length: int | None = None,
    multiple_of: int | None = None,
) -> tuple[Tokens, Tokens]:
    """`(ids, mask)`, both `[batch, width]`, from lists, arrays or tensors of tokens.

    The width is that of the longest row, rounded up to `multiple_of`, but at most `max_length`.
    A longer row loses its end.

    >>> ids, mask = stoker.text.pad([[5, 6, 7], [8]], side="left")
    >>> ids.tolist(), mask.tolist()
    ([[5, 6, 7], [0, 0, 8]], [[1, 1, 1], [0, 0, 1]])
    """
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    for name, value in (("max_length", max_length), ("multiple_of", multiple_of)):
        if value is not None and value < 1:
            raise ValueError(f"{name} must be at least 1, or None, not {value}")
    rows = [row if type(row) is list else _as_tokens(row) for row in batch]
    width = max(map(len, rows), default=0)
    width += -width % (multiple_of or 1)
    return _native.pad(rows, min(width, max_length or width), pad_id, side == "left")


def _as_tokens(tokens: Any) -> Tokens:
    array = np.asarray(tokens.cpu() if hasattr(tokens, "cpu") else tokens)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iub"):
        found = f"{array.dtype} of shape {array.shape}"
        raise TypeError(f"tokens must be one row of whole numbers, not {found}")
    return np.require(array, np.int64, ["C", "ALIGNED"])
