"""One cell's value as the type that a field needs. Errors finish a sentence about the column."""

import ast
import json
import math
import re
import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

from PIL.Image import Image

from halluscope.calls import flag
from halluscope.data.columns import plain_name
from halluscope.data.images import cached_image
from halluscope.data.record import SPLITS, Split
from halluscope.errors import HalluscopeError

MAX_FIELD_CHARACTERS = 1_000_000
MAX_ANSWERS = 10_000

_FLAGS = dict.fromkeys(("true", "yes", "y", "1"), True)
_FLAGS |= dict.fromkeys(("false", "no", "n", "0"), False)
_OUTCOMES = ("correct", "hallucinated", "abstained", "unlabelled")
_SPLITS: dict[str, Split] = {split: split for split in SPLITS}
_SPLITS |= {"training": "train", "validation": "val", "valid": "val", "dev": "val"}
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_QUOTED_LIST = re.compile(rf"\[\s*(?:(?:{_QUOTED})\s*+,?\s*+)*+\]")
# NumPy writes a list without commas.
_NUMBERS = re.compile(r"\[[-+\d\s.,einf]*\]")

# GSM8K ends its worked solution with the answer.
_WORKED_ANSWER = re.compile(r"(?:\A|\s)#### ?([-$€£]*\.?\d[\d,./ ]*%?)\Z")
_PASSAGE_KEYS = ("text", "page_content", "content", "passage_text", "context")


class FailedFormula(str):
    """A workbook's cell that has no value, which is a fault only in a column that is read."""


class PartialDate(datetime):
    """A workbook's date that shows no day or no year, as when Excel has taken 3/4 for 4 March."""


def read_cell(raw: Mapping[str, Any], column: str, convert: Callable[[Any], Any]) -> Any:
    """Return the converted value, or None if it is missing."""
    value = to_plain(raw[column])
    try:
        return None if value is None else convert(value)
    except HalluscopeError as error:
        raise HalluscopeError(f"{column!r} {error}") from None


def to_plain(value: Any) -> Any:
    """Return NumPy's values as Python's, and pandas' marks for a missing value as None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    missing = isinstance(value, float) and math.isnan(value)
    return None if missing or type(value).__name__ in ("NAType", "NaTType") else value


def to_exact_text(value: Any) -> str:
    if isinstance(value, Mapping | list | tuple | bytes):
        raise HalluscopeError(f"must be one piece of text, not {value!r:.60}.")
    if isinstance(value, FailedFormula):
        raise HalluscopeError(
            f"is a formula without a result ({value:.60}). Calculate and save the workbook in a "
            "spreadsheet program, or format the column as Text and type the value."
        )
    text = spell_number(str(value)) if isinstance(value, float) else str(value)
    if len(text) > MAX_FIELD_CHARACTERS:
        raise HalluscopeError(
            f"has {len(text):,} characters, and the limit is {MAX_FIELD_CHARACTERS:,}. Shorten it."
        )
    if re.search("[\ud800-\udfff]", text):
        raise HalluscopeError("holds half of a Unicode character, as when an emoji is cut in two.")
    return text


def spell_number(number: str) -> str:
    """Spell a number as people do: no exponent, and no ".0" from pandas' columns of floats."""
    return f"{Decimal(number).normalize():f}"


def normalise(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\r\n", "\n")


def to_text(value: Any) -> str | None:
    """Return normalised text without the space around it, or None if there is none."""
    return None if value is None else normalise(to_exact_text(value)).strip() or None


def to_structure(value: Any) -> Any:
    """Return the list or object that a text spells in JSON or as Python prints it, or else the
    value.
    """
    value = to_plain(value)
    if not isinstance(value, str) or (text := value.strip())[:1] + text[-1:] not in ("[]", "{}"):
        return value
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return _from_python(text)
    return value


def _from_python(text: str) -> Any:
    if _QUOTED_LIST.fullmatch(text):
        # One at a time: NumPy writes ['a' 'b'], which Python would read as ['ab'].
        return [ast.literal_eval(item) for item in re.findall(_QUOTED, text)]
    # NumPy leaves the commas out between objects too.
    text = re.sub(rf"({_QUOTED})|\}}\s+\{{", lambda match: match[1] or "}, {", text)
    return ast.literal_eval(_WithoutArrays().visit(ast.parse(text, mode="eval")))


class _WithoutArrays(ast.NodeTransformer):
    """Within an object, pandas writes a list as array([...], dtype=object).

    It writes LangChain's documents as Document(page_content=...).
    """

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Name) and node.func.id == "Document":
            texts = [pair.value for pair in node.keywords if pair.arg == "page_content"]
            return texts[0] if texts else node
        is_array = isinstance(node.func, ast.Name) and node.func.id == "array" and node.args
        return self.visit(node.args[0]) if is_array else node


def to_answers(value: Any, *, from_sheet: bool = False) -> tuple[str, ...]:
    if isinstance(value, str):
        value = _parse_list(to_exact_text(value).strip(), from_sheet)
    if isinstance(value, Mapping):
        value = _answers_in(value)
    items = value if isinstance(value, list | tuple) else [value]
    if len(items) > MAX_ANSWERS:
        raise HalluscopeError(f"has {len(items):,} answers, and the limit is {MAX_ANSWERS:,}.")
    return tuple(dict.fromkeys(filter(None, map(_to_answer, items))))


def _answers_in(holder: Mapping[str, Any]) -> Any:
    """Return SQuAD's `text`, or TriviaQA's `value` and `aliases`."""
    parts = {plain_name(name): to_plain(part) for name, part in holder.items()}
    if "aliases" in parts or "value" in parts:
        return [parts.get("value"), *to_answers(parts.get("aliases"))]
    return parts.get("text", holder)


def _to_answer(item: Any) -> str | None:
    item = to_plain(item.get("text", item) if isinstance(item, Mapping) else item)
    if isinstance(item, datetime) and item.time() == time():
        item = item.date()
    text = item.isoformat() if type(item) is date else to_text(item)
    return worked[1] if text and (worked := _WORKED_ANSWER.search(text)) else text


def to_passages(value: Any) -> tuple[str, ...]:
    items = value if isinstance(value, list | tuple) else [value]
    texts = (_to_passage(to_plain(item)) for item in items)
    # A retriever that found nothing is often logged as the text of an empty value.
    passages = tuple(text for text in texts if text and text not in ("[]", "{}", "null", "None"))
    # The limit on one value holds for all of them together.
    to_exact_text("".join(passages))
    return passages


def _to_passage(item: Any) -> str | None:
    """Convert a value to a passage.

    A retriever's hit gives its title and text. Any other object is a record, shown as JSON.
    """
    if isinstance(item, Mapping):
        texts = [item[key] for key in _PASSAGE_KEYS if isinstance(item.get(key), str)]
        if any(texts):
            text = next(filter(None, texts))
            return "\n".join(filter(None, (to_text(item.get("title")), to_text(text))))
        try:
            record = json.dumps(item, ensure_ascii=False, default=str)
        except (TypeError, ValueError):
            raise HalluscopeError(f"must be a record of JSON, not {item!r:.60}.") from None
        return to_text(record) if item else None
    if isinstance(item, list | tuple):
        raise HalluscopeError(
            f"must be a text or a list of texts, not {item!r:.60}. Name the part that holds them, "
            f"as in {flag('examples.columns.context', 'documents.body')}.",
            setting="examples.columns.context",
        )
    return to_text(item)


def _parse_list(text: str, from_sheet: bool) -> Any:
    """Return the list that `text` spells, or else `text`.

    Where the format has lists of its own, "[0, 1]" is an interval and not two answers.
    """
    is_object = re.match(r"""\{['"](text|answer_start|aliases|value)['"]:""", text, re.I)
    is_list = _QUOTED_LIST.fullmatch(text) or (from_sheet and text[:1] + text[-1:] == "[]")
    if not (is_object or is_list):
        return text
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_float=str, parse_int=str)
    if not isinstance(parsed := to_structure(text), str):
        return parsed
    if is_object or re.match(r"""\[\s*['"“‘]""", text):
        raise HalluscopeError(
            f'looks like a list but is not one: {text:.60}. Write it as ["first", "second"].'
        )
    return text


def to_token_ids(value: Any) -> tuple[int, ...] | None:
    if isinstance(value, str):
        value = value.strip().strip("[]").replace(",", " ").split() if value.strip() else None
    if value is None:
        return None
    items = value if isinstance(value, list | tuple) else [value]
    if not all(re.fullmatch("[0-9]{1,9}", str(item)) for item in items):
        raise HalluscopeError(
            f"must be a list of whole numbers such as [5, 17], not {value!r:.60}."
        )
    return tuple(map(int, items))


def to_confidence(value: Any) -> tuple[float, ...] | None:
    """Return a number for each token, from a list or from the `logprobs` of OpenAI's APIs.

    Anything else gives None: in a request, `logprobs` is the setting that asks for them.
    """
    if isinstance(value, str) and _NUMBERS.fullmatch(value.strip()):
        value = value.strip().strip("[]").replace(",", " ").split()
    value = to_structure(value)
    if isinstance(value, Mapping):
        value = to_plain(value.get("content", value.get("token_logprobs")))
    items = value if isinstance(value, list | tuple) else ()
    try:
        numbers = [float(item["logprob"] if isinstance(item, Mapping) else item) for item in items]
    except (TypeError, ValueError, KeyError, OverflowError):
        return None
    # JSON has no infinity, and OpenAI's API gives an impossible token this value.
    numbers = [min(max(number, -9999.0), 9999.0) for number in numbers]
    return None if any(map(math.isnan, numbers)) else tuple(numbers) or None


def to_flag(value: Any) -> bool | None:
    text = to_text(value)
    if text is None:
        return None
    word = re.sub(r"[.,]0*$", "", text.casefold())
    if word not in _FLAGS:
        raise HalluscopeError(
            f"is {text!r:.60}. Write true/false, yes/no or 1/0, or leave it empty."
        )
    return _FLAGS[word]


def to_split(value: Any) -> Split | None:
    text = to_text(value)
    if text is None:
        return None
    if text.casefold() not in _SPLITS:
        raise HalluscopeError(
            f"is {text!r:.60}. Write one of {', '.join(SPLITS)}, or leave it empty."
        )
    return _SPLITS[text.casefold()]


def to_outcome(value: Any) -> str:
    text = to_text(value) or ""
    if (outcome := plain_name(text).replace("unlabeled", "unlabelled")) not in _OUTCOMES:
        raise HalluscopeError(f"is {text!r:.60}. Write one of {', '.join(_OUTCOMES)}.")
    return outcome


def to_image_path(value: Any, folder: Path) -> str | None:
    if isinstance(value, Mapping) and not value.get("bytes"):
        value = value.get("path")
    if value is None:
        return None
    if isinstance(value, Image) or (isinstance(value, str) and value.startswith("data:")):
        return cached_image(value)
    if not isinstance(value, str | Path) or re.search("^https?://|\0", str(value)):
        raise HalluscopeError("must be the path of a file. Save the image and give its path.")
    # Not normalised, because a file's name must match byte for byte.
    name = to_exact_text(value).strip().removeprefix("file://").replace("\\", "/")
    return str((folder / name).resolve()) if name else None


def to_tags(value: Any) -> dict[str, str]:
    """Convert a cell to tags.

    Public files use `tags` for lists of keywords too, which are ignored.
    """
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = to_structure(value)
        if isinstance(value, str):
            raise HalluscopeError(
                f'must be an object such as {{"domain": "law"}}, not {value:.60}.'
            )
    pairs = value.items() if isinstance(value, Mapping) else ()
    return {
        str(name): tag if isinstance(tag, str) else json.dumps(tag)
        for name, tag in pairs
        if isinstance(tag, str | int | float)
    }
