"""Importing this lets models of transformers take attn_implementation="rocmlir"."""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.overrides import TorchFunctionMode
from transformers.masking_utils import AttentionMaskInterface, sdpa_mask

from rocmlir.torch import scaled_dot_product_attention

NAME = "rocmlir"
# Arguments that change the result, so none may be passed over.
LACKING = "softcap", "s_aux", "sinks", "head_mask", "indices", "block_indices"


def attention_forward(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    position_bias: Tensor | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    """Takes (batch, heads, sequence, head size), and gives (batch, sequence, heads, head size)."""
    for name in LACKING:
        if others.get(name) is not None:
            raise ValueError(f'attn_implementation="{NAME}" takes no {name}; use "eager"')
    if others.get("output_attentions"):
        raise ValueError(f'attn_implementation="{NAME}" cannot output attentions; use "eager"')
    # A mask has the causal part in it, and a lone query is the last token.
    causal = False
    if attention_mask is not None:
        attention_mask = attention_mask[..., : key.shape[2]]
    elif query.shape[2] > 1:
        causal = getattr(module, "is_causal", True) if is_causal is None else is_causal
    if position_bias is not None:
        if attention_mask is None:
            attention_mask = position_bias
        elif attention_mask.dtype == torch.bool:
            attention_mask = position_bias.where(attention_mask, -torch.inf)
        else:
            attention_mask = position_bias + attention_mask
    result = scaled_dot_product_attention(
        query, key, value, attention_mask, dropout, causal, scaling, enable_gqa=True
    )
    return result.transpose(1, 2).contiguous(), None


class _Redirect(TorchFunctionMode):  # type: ignore[misc,unused-ignore]
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.nn.functional.scaled_dot_product_attention:
            func = scaled_dot_product_attention
        return func(*args, **(kwargs or {}))


def _redirect(forward: Callable[..., Any]) -> Callable[..., Any]:
    def redirected(*args: Any, **kwargs: Any) -> Any:
        with _Redirect():
            return forward(*args, **kwargs)

    return redirected


def _extend_tables() -> None:
    """In transformers 4 these encoders pick their attention from tables of their own."""

    def find_table(model: str, suffix: str) -> Any:
        source = import_module(f"transformers.models.{model}.modeling_{model}")
        return getattr(source, model.upper() + suffix)

    for model in "bert", "roberta", "xlm_roberta":
        table = find_table(model, "_SELF_ATTENTION_CLASSES")
        base = table["sdpa"]
        name = base.__name__.replace("Sdpa", "Rocmlir")
        # Pickle looks for a class in its module.
        table[NAME] = globals()[name] = type(name, (base,), {"forward": _redirect(base.forward)})
    table = find_table("modernbert", "_ATTENTION_FUNCTION")
    table[NAME] = _redirect(table["sdpa"])


def _refuse_other_models() -> None:
    """transformers lets any model take a registered name, and then passes it masks as for "sdpa".

    A model that cannot take "sdpa" would add those booleans to its scores, or lose its causality.
    """
    base: Any = transformers.PreTrainedModel
    choose = base.get_correct_attn_implementation

    @wraps(choose)
    def check(model: Any, *args: Any, **kwargs: Any) -> Any:
        name = choose(model, *args, **kwargs)
        if name == NAME and not model._supports_sdpa:
            raise ValueError(
                f'{type(model).__name__} cannot take attn_implementation="{NAME}", since it cannot '
                f'take "sdpa"; use "eager", or torch.compile with backend="{NAME}"'
            )
        return name

    base.get_correct_attn_implementation = check


_refuse_other_models()
transformers.AttentionInterface.register(NAME, attention_forward)
# Without this, a model would pass no mask at all.
AttentionMaskInterface.register(NAME, sdpa_mask)
if transformers.__version__.startswith("4."):
    _extend_tables()
