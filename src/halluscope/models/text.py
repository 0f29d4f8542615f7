"""From text to token ids, so that a user's text never becomes a control token."""

from halluscope.data.record import Example
from halluscope.data.thinking import MARKERS
from halluscope.errors import HalluscopeError
from halluscope.models.frozen import FrozenModel


class TextTokenizer:
    def __init__(self, model: FrozenModel, chat: bool):
        self.model, self.tokenizer, self.chat = model, model.tokenizer, chat
        self._added = self.tokenizer.added_tokens_decoder
        self._control_texts = [token.content for token in self._added.values() if token.special]

    def encode(self, text: str, *, first: bool = False, literal: bool = False) -> list[int]:
        # A chat template writes its own BOS token, so the tokenizer must not add another.
        return self.tokenizer.encode(
            text,
            add_special_tokens=first and not self.chat,
            split_special_tokens=literal,
            verbose=False,
        )

    def midway(self, text: str, *, literal: bool = False) -> list[int]:
        """Encode text without the space that SentencePiece puts at the start of a text."""
        lead, joined = self.encode("\n"), self.encode("\n" + text, literal=literal)
        if joined[: len(lead)] == lead:
            return joined[len(lead) :]
        return self.encode(text, literal=literal)

    def has_control_text(self, text: str) -> bool:
        return any(control in text for control in self._control_texts)

    def without_control_text(self, text: str) -> str:
        for control in self._control_texts:
            text = text.replace(control, "")
        return text

    def with_thinking(self, thinking: str, answer: str, is_opened: bool) -> tuple[int, ...]:
        """Write thinking and answer in the model's own markers, whichever ones the text came in."""
        known = f"{self.model.chat_template}{self._control_texts}"
        opener = next((marker for marker in MARKERS if marker in known), "<think>")
        tokens = [] if is_opened else self.midway(opener)
        tokens += self.midway(f"\n{thinking}\n", literal=True)
        if answer:
            tokens += self.midway(MARKERS[opener])
            tokens += self.midway(f"\n\n{answer}", literal=True)
        return tuple(tokens)

    def _ends_answer(self, token: int) -> bool:
        if token in (self.tokenizer.eos_token_id, self.tokenizer.pad_token_id):
            return True
        # The other end tokens are known only with the weights, which most rows need not wait for.
        return token in self._added and token in self.model.end_tokens

    def checked_ids(self, row: Example, tokens: tuple[int, ...]) -> tuple[int, ...]:
        """Check that given token ids spell the response, and drop the tokens that end it."""
        while tokens and self._ends_answer(tokens[-1]):
            tokens = tokens[:-1]
        known = all(0 <= token < self.model.config.vocab_size for token in tokens)
        spelt = self.model.decode(tokens).strip() if known else ""
        said = spelt if row.response is None else row.response.strip()
        if not known or not (spelt == said or (row.thinking is not None and spelt.endswith(said))):
            raise HalluscopeError(
                f"The token_ids of row {row.id!r} do not spell its response for {self.model.name}. "
                "If the text was edited or came from another model, remove token_ids."
            )
        return tokens
