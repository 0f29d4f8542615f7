"""Reading a model's tokenizer, or the processor that holds it."""

import copy
import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from halluscope.models.files import ModelFiles

logger = logging.getLogger(__name__)

TEKKEN = "tekken.json"
TOKENIZER_FILES = ("tokenizer_config.json", "tokenizer.json", TEKKEN)
PROCESSOR_FILES = ("processor_config.json", "preprocessor_config.json")


def read_tokenizer(sources: Sequence[ModelFiles], sees: bool) -> Any:
    """Read the tokenizer from the first source that has one.

    For a model that `sees`, its processor if it has one.
    """
    from transformers import AutoProcessor

    with_tokenizer = _first_with(sources[:-1], TOKENIZER_FILES) or sources[-1]
    with_processor = _first_with(sources, PROCESSOR_FILES) if sees else None
    if with_processor is None:
        return _read_text_tokenizer(with_tokenizer)
    processor = AutoProcessor.from_pretrained(with_processor.name, **with_processor.options)
    if with_tokenizer != with_processor or with_processor.find(TEKKEN):
        processor.tokenizer = _read_text_tokenizer(with_tokenizer)
    return processor


def without_mistral_common(given: Any) -> Any:
    """Return a caller's tokenizer or processor, with Mistral's own back end replaced as on loading.

    That back end has no chat template, and never reads a control token from text.
    """
    is_processor = hasattr(given, "image_processor")
    tokenizer = given.tokenizer if is_processor else given
    if type(tokenizer).__name__ != "MistralCommonBackend":
        return given
    folder = Path(tokenizer.tokenizer.instruct_tokenizer.tokenizer.file_path).parent
    tokenizer = _read_text_tokenizer(ModelFiles(str(folder)))
    if not is_processor:
        return tokenizer
    processor = copy.copy(given)
    processor.tokenizer = tokenizer
    return processor


def _first_with(sources: Sequence[ModelFiles], names: Sequence[str]) -> ModelFiles | None:
    return next((files for files in sources if any(map(files.find, names))), None)


def _read_text_tokenizer(files: ModelFiles) -> Any:
    from transformers import AutoTokenizer

    if not files.find("tokenizer.json") and (tekken := files.find(TEKKEN)):
        return _convert_tekken(files, tekken)
    # By default the class would depend on whether mistral-common happens to be installed.
    return AutoTokenizer.from_pretrained(files.name, mistral_format=False, **files.options)


def _convert_tekken(files: ModelFiles, tekken: Path) -> Any:
    """Convert Mistral's tekken tokenizer.

    AutoTokenizer would convert it too, but with no BOS token, end token or chat template.
    """
    from transformers.integrations.mistral import convert_tekken_tokenizer

    tokenizer: Any = convert_tekken_tokenizer(str(tekken), _stored_chat_template(files))
    tokenizer.add_bos_token = True
    if tokenizer.chat_template is None:
        logger.warning(
            "%s has no chat template, so it gets plain text. If it is a chat model, "
            "run `pip install mistral-common`, which writes one from %s.",
            files.name,
            TEKKEN,
        )
    return tokenizer


def _stored_chat_template(files: ModelFiles) -> str | None:
    if jinja := files.find("chat_template.jinja"):
        return jinja.read_text(encoding="utf-8")
    config = files.find("chat_template.json") or files.find("tokenizer_config.json")
    return json.loads(config.read_bytes()).get("chat_template") if config else None
