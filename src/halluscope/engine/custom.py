"""A user's own pooling. The back end records each token's state, and the host pools them."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from halluscope.calls import flag
from halluscope.custom import Custom
from halluscope.engine.request import Output, Request, TapValues
from halluscope.engine.taps import Tap
from halluscope.errors import HalluscopeError
from halluscope.models.prompts import Encoded


def not_on_vllm() -> HalluscopeError:
    return HalluscopeError(
        f"vLLM gives no token's state to a pooling of your own. "
        f"Use {flag('backend', 'transformers')}.",
        setting="backend",
    )


@dataclass(frozen=True)
class TokenStates:
    """One answer as a pooling of your own receives it, in tensors on the CPU.

    It has the answer's tokens, without any thinking and without the end token. An empty answer is
    represented by the token before it, with a log-probability and an entropy of 0.
    """

    states: Tensor
    """[tokens, width] in float32: the hidden states at the layer that the feature names."""
    logprobs: Tensor
    """[tokens]: the log-probability that the model gave each token."""
    entropies: Tensor
    """[tokens]: the entropy of the distribution that each token came from."""
    token_ids: Tensor
    """[tokens]"""
    prompt_state: Tensor
    """[width]: the state of the prompt's last token at the same layer."""


@dataclass(frozen=True)
class CustomTap(Tap):
    """Its `pooling` is the per-token tap that it is computed from."""

    part: Custom | None = None

    @property
    def is_per_token(self) -> bool:
        return False


def for_backend(
    request: Request, listener: Callable[[Output], None], abort: Callable[[int], None]
) -> tuple[Request, Callable[[Output], None]]:
    """Return the request without its custom taps, and a listener that adds their features and the
    risk.
    """
    custom = [tap for tap in request.taps if isinstance(tap, CustomTap)]
    if not custom:
        return request, listener
    taps = (Tap("prompt_last", tap.layers) if tap in custom else tap for tap in request.taps)
    recorded = (*request.token_taps, *(Tap("token_state", tap.layers) for tap in custom))
    changes = {
        "taps": tuple(dict.fromkeys(taps)),
        "token_taps": tuple(dict.fromkeys(recorded)),
        "logprobs": True,
        # A back end gives the features after every token only to a request that has a head.
        "head": request.head and _no_risk,
    }
    # `replace` would give it another id.
    vars(plain := copy(request)).update(changes)

    @torch.no_grad()
    def complete(output: Output) -> Output:
        if output.error or not (output.finish_reason or request.head):
            return output
        try:
            start, end = output.segments.answer_start, len(output.tokens)
            features = dict(output.features)
            features |= {tap: pool_custom(tap, request.row, output, start, end) for tap in custom}
            risk = request.head and request.head({t: v[None] for t, v in features.items()}).item()
        except Exception as error:  # The user's code must end this request alone.
            abort(output.id)
            return Output(output.id, finish_reason="error", error=error)
        tokens = {tap: output.token_features[tap] for tap in request.token_taps}
        return replace(output, features=features, risk=risk, token_features=tokens)

    return plain, lambda output: listener(complete(output))


def _no_risk(features: TapValues) -> Tensor:
    return torch.zeros_like(next(iter(features.values()))[:, 0])


def pool_custom(tap: CustomTap, row: Encoded, output: Output, start: int, end: int) -> Tensor:
    """Call the user's function on the response's tokens from `start` to `end`."""
    assert tap.part is not None
    end = start + tap.tokens_read(end - start)
    prompt_state = output.features[Tap("prompt_last", tap.layers)]
    states = output.token_features[Tap("token_state", tap.layers)]
    columns: tuple[Any, ...] = (states, output.logprobs, output.entropies, output.tokens)
    if start < end:
        columns = tuple(column[start:end] for column in columns)
    else:
        before = states[start - 1] if start else prompt_state
        columns = before[None], [0.0], [0.0], (row.prompt + output.tokens[:start])[-1:]
    # Copies, since the user's code may change them in place.
    tensors = (torch.as_tensor(column).clone() for column in (*columns, prompt_state))
    return _vector(tap.part, tap.part.function(TokenStates(*tensors)), row.id)


def _vector(part: Custom, pooled: Any, row: str) -> Tensor:
    wanted = f"The pooling {part.name} must give one vector of finite numbers for an answer"
    try:
        vector = torch.atleast_1d(torch.as_tensor(pooled).to("cpu", torch.float32))
    except (TypeError, ValueError, RuntimeError):
        raise HalluscopeError(f"{wanted}, and gave {type(pooled).__name__}.") from None
    if vector.ndim > 1 or not len(vector):
        raise HalluscopeError(f"{wanted}, and gave the shape {list(vector.shape)}.")
    if not vector.isfinite().all():
        raise HalluscopeError(
            f"{wanted}, and gave NaN or infinity for row {row!r}. An answer may have one token."
        )
    return vector
