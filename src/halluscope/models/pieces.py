"""Turning a growing list of tokens into pieces of text."""

import re
from collections.abc import Callable, Sequence
from typing import Any

# Bounds the window in a run of invalid bytes or of special tokens, which completes no character.
MAX_HELD_TOKENS = 64


class PieceDecoder:
    """Decodes a short window, so that a token costs the same however long the answer is.

    A character whose bytes span tokens, as Devanagari's do, is held back until it is whole.
    The `DecodeStream` of `tokenizers` would not do: it cannot give what it holds when an answer
    ends, holds on without bound while tokens straddle characters, and needs a Rust tokenizer.
    """

    def __init__(self, decode: Callable[[Sequence[int]], str]):
        self._decode = decode
        # The last piece's tokens stay in the window: some decoders drop a text's first space.
        self._shown: list[int] = []
        self._held: list[int] = []
        self._ends_in_part = False  # whether the last character of `_shown` is still to come

    def push(self, token: int) -> str:
        """Return the text that `token` completes, which may be none."""
        self._held.append(token)
        piece = self._held_text()
        if (not piece or piece.endswith("\ufffd")) and len(self._held) <= MAX_HELD_TOKENS:
            return ""
        self._shown, self._held = self._held if piece else self._shown, []
        # Tokens can straddle every character of a long text, and then none ends in a whole one.
        self._ends_in_part = piece.endswith("\ufffd") and bool(piece.strip("\ufffd"))
        return piece[:-1] if self._ends_in_part else piece

    def flush(self) -> str:
        """Return whatever is still held when the answer ends."""
        piece, self._held, self._ends_in_part = self._held_text(), [], False
        return piece

    def _held_text(self) -> str:
        start = len(self._decode(self._shown)) - self._ends_in_part
        return self._decode(self._shown + self._held)[start:]


def token_bytes(tokenizer: Any, token: int) -> bytes:
    """Return what a token spells in the middle of a text, even if that is a part of a character."""
    from transformers.convert_slow_tokenizer import bytes_to_unicode

    # An output layer may have more rows than the tokenizer has tokens.
    if (name := tokenizer.convert_ids_to_tokens(token)) is None:
        return b""
    # Some decoders drop a text's first space, so it is the second copy that counts.
    alone, twice = (tokenizer.convert_tokens_to_string([name] * count) for count in (1, 2))
    if "\ufffd" not in alone:
        return twice[len(alone) :].encode()
    if byte := re.fullmatch(r"<0x([0-9A-F]{2})>", name):
        return bytes.fromhex(byte[1])
    values = {letter: value for value, letter in bytes_to_unicode().items()}
    return bytes(map(values.__getitem__, name)) if set(name) <= set(values) else alone.encode()
