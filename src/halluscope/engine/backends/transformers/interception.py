"""Getting between a caller and transformers' `generate`, whose own loop still runs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any

from torch import Tensor
from transformers import LogitsProcessorList, StoppingCriteriaList
from transformers.cache_utils import DynamicLayer

from halluscope.engine.backends.transformers.generate_call import GenerateCall
from halluscope.engine.backends.transformers.hooks import Hooks
from halluscope.engine.request import Output, Request
from halluscope.engine.sampling import Penalised
from halluscope.errors import HalluscopeError
from halluscope.models.frozen import FrozenModel

Listener = Callable[[Sequence[Output]], None]
# From a call's prompts and decoding to a request for each, and a listener for their last outputs.
Client = Callable[[Sequence[tuple[int, ...]], Penalised], tuple[Sequence[Request], Listener]]
_NOT_TOKENS = ("inputs_embeds", "pixel_values", "images", "input_features", "mm_encoder_outputs")


@contextmanager
def intercepting(model: FrozenModel, hooks: Hooks, client: Client) -> Iterator[None]:
    """Intercept the model's `generate`.

    Within the block, each call of the model's `generate` is followed for `client`.
    """
    # An adapter's wrapper hands its calls on to this model.
    inner = getattr(model.module, "get_base_model", lambda: model.module)()
    usual_generate, usual_options = inner.generate, inner._extract_generation_mode_kwargs
    if hasattr(usual_generate, "is_followed"):
        raise HalluscopeError("A probe is attached to this model already. Attach one at a time.")

    def generate(*args: Any, **kwargs: Any) -> Any:
        if kwargs.pop("custom_generate", None) or kwargs.get("cache_implementation") == "paged":
            raise _unsupported("custom_generate or a paged cache")
        return usual_generate(*args, custom_generate=decode, **kwargs)

    def options(_custom_generate: Any, *rest: Any) -> Any:
        """Return the options to pass on to `generate`.

        A custom loop would get neither the streamer nor the tokenizer of the stop strings.
        """
        return usual_options(None, *rest)

    def decode(_model: Any, input_ids: Tensor, **arguments: Any) -> Any:
        return _decode(inner, copy(model), hooks, client, input_ids, arguments)

    vars(generate)["is_followed"] = True
    ours = {"generate": generate, "_extract_generation_mode_kwargs": options}
    theirs = {name: vars(inner).pop(name) for name in ours if name in vars(inner)}
    vars(inner).update(ours)
    try:
        yield
    finally:
        for name in ours:
            del vars(inner)[name]
        vars(inner).update(theirs)


def _decode(
    inner: Any,
    model: FrozenModel,
    hooks: Hooks,
    client: Client,
    input_ids: Tensor,
    arguments: dict[str, Any],
) -> Any:
    """Run the usual loop, once `generate` has settled its config, batch and cache."""
    config, mask = arguments["generation_config"], arguments.get("attention_mask")
    cache = arguments.get(model.cache_argument)
    _check(config, cache, arguments)
    mask = input_ids.new_ones(input_ids.shape) if mask is None else mask
    ends = config.eos_token_id if isinstance(config.eos_token_id, list) else [config.eos_token_id]
    model.end_tokens = frozenset(int(token) for token in ends if token is not None)
    prompts = [tuple(row[kept.bool()].tolist()) for row, kept in zip(input_ids, mask, strict=True)]
    requests, listener = client(prompts, _settings(config, input_ids.shape[1]))
    # A cache that the caller gets back must stay as `generate` leaves it.
    is_shared = config.return_dict_in_generate or hasattr(cache, "_is_user_defined")
    call = GenerateCall(model, hooks, requests, input_ids, mask, cache, is_shared)
    processors = [call.take_logits, *arguments["logits_processor"], call.refuse]
    criteria = _Criteria(arguments["stopping_criteria"])
    criteria.call = call
    arguments |= {"logits_processor": _Processors(processors), "stopping_criteria": criteria}
    with hooks.calling(call.visit):
        output = type(inner)._sample(inner, input_ids, **arguments)
    listener(call.finish())
    return output


class _Processors(LogitsProcessorList):
    def __call__(self, input_ids: Any, scores: Tensor, **kwargs: Any) -> Any:
        first, *theirs, last = self
        return last(LogitsProcessorList(theirs)(input_ids, first(scores), **kwargs))


class _Criteria(StoppingCriteriaList):
    call: GenerateCall

    def __call__(self, input_ids: Tensor, scores: Any, **kwargs: Any) -> Tensor:
        is_done = super().__call__(input_ids, scores, **kwargs)
        return self.call.take_tokens(input_ids[:, -1], is_done)


def _check(config: Any, cache: Any, arguments: Mapping[str, Any]) -> None:
    mode = config.get_generation_mode(arguments.get("assistant_model")).value
    mask, layers = arguments.get("attention_mask"), getattr(cache, "layers", ())
    if mode not in ("greedy_search", "sample"):
        raise _unsupported(mode.replace("_", " "), "Decode greedily or sample")
    if any(len(arguments[name]) for name in _NOT_TOKENS if arguments.get(name) is not None):
        raise _unsupported("images, audio or inputs_embeds", "Give input_ids, or use Detector.ask")
    if arguments.get("synced_gpus"):
        raise _unsupported("synced_gpus")
    if not config.use_cache or cache is None:
        raise _unsupported("a call without a cache", "Pass use_cache=True")
    if any("Static" in type(layer).__name__ for layer in layers):
        raise _unsupported("a static cache", 'Pass cache_implementation="dynamic"')
    if hasattr(cache, "_is_user_defined") and _is_filled(cache):
        raise _unsupported(
            "a given cache that may hold tokens already", "Give the whole prompt without it"
        )
    if mask is not None and not mask[:, -1].all():
        raise _unsupported("padding on the right", 'Tokenize with padding_side="left"')


def _is_filled(cache: Any) -> bool:
    """Whether a cache holds anything. A recurrent layer's state has no length to tell by."""
    return not all(isinstance(k, DynamicLayer) and not k.get_seq_length() for k in cache.layers)


def _unsupported(what: str, remedy: str = "Leave that out") -> HalluscopeError:
    return HalluscopeError(f"`attach` cannot follow {what}. {remedy}.")


def _settings(config: Any, width: int) -> Penalised:
    """Return the call's decoding settings. They describe the call, and choose no token."""
    return Penalised(
        max_new_tokens=config.max_length - width,
        temperature=(config.temperature or 1.0) if config.do_sample else 0.0,
        top_p=config.top_p or 1.0,
        until="end",
        repetition_penalty=config.repetition_penalty or 1.0,
        top_k=config.top_k or 0,
        min_p=config.min_p or 0.0,
    )
