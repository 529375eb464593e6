"""What sets each family apart, and the values that `transformers` gives to omitted keys."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

Defaults = Mapping[str, object]


@dataclass(frozen=True, slots=True)
class Family:
    """Where not said otherwise, a family is like Llama."""

    defaults: Defaults
    spellings: Mapping[str, str] = field(default_factory=dict)
    """The family's own names for the usual keys."""
    form: Literal["decoder", "text encoder", "image encoder", "encoder-decoder"] = "decoder"
    norm: Literal["rmsnorm", "layernorm"] = "rmsnorm"
    norms: Literal["before", "after", "around", "parallel"] = "before"
    """Where norms stand. With `parallel`, attention and feed-forward share one."""
    positions: Literal["rotary", "learned", "relative"] = "rotary"
    gated: bool = True
    qk_norm: bool = False
    head_bias: bool = False
    latent: bool = False
    """Whether keys and values are expanded from one cached vector."""


def _sizes(vocabulary: int, hidden: int, inner: int, layers: int, heads: int) -> Defaults:
    return {
        "vocab_size": vocabulary,
        "hidden_size": hidden,
        "intermediate_size": inner,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "hidden_act": "silu",
    }


def _like(family: Family, sizes: Defaults | None = None, **defaults: object) -> Family:
    return replace(family, defaults={**family.defaults, **(sizes or {}), **defaults})


_LLAMA = Family(_sizes(32000, 4096, 11008, 32, 32))
_MISTRAL = _like(_LLAMA, intermediate_size=14336, num_key_value_heads=8, sliding_window=4096)
_QWEN = _like(
    Family(_sizes(151936, 4096, 22016, 32, 32), {"num_local_experts": "num_experts"}),
    num_key_value_heads=32,
    use_sliding_window=False,
    sliding_window=4096,
)
_QWEN2 = _like(_QWEN, qkv_bias=True, max_window_layers=28)
_QWEN3 = replace(_QWEN, qk_norm=True)
_GEMMA = _like(
    Family(_sizes(256000, 3072, 24576, 28, 16), {"hidden_act": "hidden_activation"}),
    num_key_value_heads=16,
    head_dim=256,
    hidden_act="gelu",
    tie_word_embeddings=True,
)
_GEMMA2 = _like(
    replace(_GEMMA, norms="around"),
    _sizes(256000, 2304, 9216, 26, 8),
    hidden_act="gelu",
    num_key_value_heads=4,
    sliding_window=4096,
    sliding_window_pattern=2,
)
_GEMMA3 = _like(replace(_GEMMA2, qk_norm=True), vocab_size=262208, sliding_window_pattern=6)
_CLASSIC = Family(
    {"attention_bias": True, "mlp_bias": True}, norm="layernorm", positions="learned", gated=False
)
_DEEPSEEK = _like(
    replace(_LLAMA, spellings={"num_local_experts": "n_routed_experts"}, latent=True),
    q_lora_rank=1536,
    kv_lora_rank=512,
    qk_nope_head_dim=128,
    qk_rope_head_dim=64,
    v_head_dim=128,
)
_GPT2_SPELLINGS = {
    "hidden_size": "n_embd",
    "intermediate_size": "n_inner",
    "num_hidden_layers": "n_layer",
    "num_attention_heads": "n_head",
    "max_position_embeddings": "n_positions",
    "hidden_act": "activation_function",
}
_T5_SPELLINGS = {
    "hidden_size": "d_model",
    "intermediate_size": "d_ff",
    "num_hidden_layers": "num_layers",
    "num_attention_heads": "num_heads",
    "head_dim": "d_kv",
    "hidden_act": "feed_forward_proj",
}

FAMILIES: Mapping[str, Family] = {
    "llama": _LLAMA,
    "mistral": _MISTRAL,
    "mixtral": _like(_MISTRAL, sliding_window=None, num_local_experts=8, num_experts_per_tok=2),
    "qwen2": _QWEN2,
    "qwen2_moe": _like(
        _QWEN2,
        _sizes(151936, 2048, 5632, 24, 16),
        num_key_value_heads=16,
        num_local_experts=60,
        num_experts_per_tok=4,
        moe_intermediate_size=1408,
        shared_expert_intermediate_size=5632,
    ),
    "qwen3": _like(_QWEN3, head_dim=128, max_window_layers=28),
    "qwen3_moe": _like(
        _QWEN3,
        _sizes(151936, 2048, 6144, 24, 32),
        num_key_value_heads=4,
        num_local_experts=128,
        num_experts_per_tok=8,
        moe_intermediate_size=768,
    ),
    "gemma": _GEMMA,
    "gemma2": _GEMMA2,
    "gemma3": _GEMMA3,
    "gemma3_text": _GEMMA3,
    "phi": _like(
        replace(_CLASSIC, norms="parallel", positions="rotary", head_bias=True),
        _sizes(51200, 2048, 8192, 24, 32),
        hidden_act="gelu",
    ),
    "phi3": _like(_LLAMA, _sizes(32064, 3072, 8192, 32, 32), sliding_window=None),
    "gpt2": _like(
        replace(_CLASSIC, spellings=_GPT2_SPELLINGS),
        _sizes(50257, 768, 3072, 12, 12),
        intermediate_size=None,
        hidden_act="gelu",
        max_position_embeddings=1024,
        tie_word_embeddings=True,
    ),
    "bert": _like(
        replace(_CLASSIC, form="text encoder", norms="after", head_bias=True),
        _sizes(30522, 768, 3072, 12, 12),
        hidden_act="gelu",
        max_position_embeddings=512,
        type_vocab_size=2,
        tie_word_embeddings=True,
    ),
    "vit": _like(
        replace(_CLASSIC, form="image encoder"),
        _sizes(1, 768, 3072, 12, 12),
        hidden_act="gelu",
        image_size=224,
        patch_size=16,
        num_channels=3,
    ),
    "t5": _like(
        Family({}, _T5_SPELLINGS, "encoder-decoder", positions="relative", gated=False),
        _sizes(32128, 512, 2048, 6, 8),
        hidden_act="relu",
        head_dim=64,
        relative_attention_num_buckets=32,
        tie_word_embeddings=True,
    ),
    "deepseek_v2": _like(
        _DEEPSEEK, num_local_experts=64, n_shared_experts=2, moe_intermediate_size=1407
    ),
    "deepseek_v3": _like(
        _DEEPSEEK,
        _sizes(129280, 7168, 18432, 61, 128),
        num_local_experts=256,
        num_experts_per_tok=8,
        n_shared_experts=1,
        moe_intermediate_size=2048,
        first_k_dense_replace=3,
    ),
}
