"""The sizes of a transformer's blocks, worked out from its config."""

from dataclasses import dataclass

from systola.workload.sizes import printable
from systola.workload.transformer.config import Config
from systola.workload.transformer.families import Family

SLIDING, FULL = "sliding_attention", "full_attention"


@dataclass(frozen=True, slots=True)
class Experts:
    count: int
    per_token: int
    inner: int
    shared_inner: int
    """The width of all shared experts together; 0 for none."""
    shared_gate: bool
    blocks: frozenset[int]


@dataclass(frozen=True, slots=True)
class Latent:
    query_rank: int
    """0 where queries are projected in one step."""
    rank: int
    plain_size: int
    rotary_size: int
    value_size: int


@dataclass(frozen=True, slots=True)
class Shape:
    family: Family
    hidden: int
    inner: int
    heads: int
    kv_heads: int
    head_size: int
    windows: tuple[int, ...]
    """For each block, the most keys that a query sees; 0 for all."""
    activation: str
    gated: bool
    qk_norm: bool
    qkv_bias: bool
    output_bias: bool
    mlp_bias: bool
    experts: Experts | None
    latent: Latent | None

    @property
    def kv_elements_per_block(self) -> int:
        if self.latent:
            return self.latent.rank + self.latent.rotary_size
        return 2 * self.kv_heads * self.head_size


def shape_of(config: Config) -> Shape:
    family = config.family
    hidden, heads = config.size("hidden_size"), config.size("num_attention_heads")
    blocks, kv_heads = config.blocks("num_hidden_layers"), config.size("num_key_value_heads", heads)
    if heads % kv_heads and not family.latent:
        raise config.refusal("num_key_value_heads", f"a divisor of the {heads} attention heads")
    if hidden % heads and config.value("head_dim") is None and not family.latent:
        raise config.refusal("hidden_size", f"a multiple of the {heads} attention heads")
    activation = printable(str(config.value("hidden_act") or family.defaults["hidden_act"]))
    bias = config.flag("attention_bias")
    return Shape(
        family=family,
        hidden=hidden,
        inner=config.size("intermediate_size", 4 * hidden),
        heads=heads,
        kv_heads=kv_heads,
        head_size=config.size("head_dim", hidden // heads),
        windows=_windows(config, blocks),
        activation="gelu" if "gelu" in activation else activation.removeprefix("gated-")[:20],
        gated=family.gated or activation.startswith("gated-"),
        qk_norm=family.qk_norm or config.flag("qk_layernorm"),
        qkv_bias=config.flag("qkv_bias", bias),
        output_bias=bias and "qkv_bias" not in family.defaults,
        mlp_bias=config.flag("mlp_bias"),
        experts=_experts(config, blocks),
        latent=_latent(config) if family.latent else None,
    )


def _windows(config: Config, blocks: int) -> tuple[int, ...]:
    slides = "sliding_window" in config.family.defaults and config.flag("use_sliding_window", True)
    window = config.count("sliding_window") if slides else 0
    if types := config.items("layer_types"):
        if len(types) != blocks or any(kind not in (SLIDING, FULL) for kind in types):
            raise config.refusal("layer_types", f"{SLIDING} or {FULL} for each of {blocks} layers")
        return tuple(window if kind == SLIDING else 0 for kind in types)
    known = config.family.defaults
    first = config.count("max_window_layers") if "max_window_layers" in known else 0
    period = config.size("sliding_window_pattern") if "sliding_window_pattern" in known else 0
    return tuple(
        0 if index < first or (period and (index + 1) % period == 0) else window
        for index in range(blocks)
    )


def _experts(config: Config, blocks: int) -> Experts | None:
    if "num_local_experts" not in config.family.defaults:
        return None
    if not (count := config.count("num_local_experts")):
        return None
    if (per_token := config.size("num_experts_per_tok")) > count:
        raise config.refusal("num_experts_per_tok", f"at most the {count} experts that there are")
    inner = config.size("moe_intermediate_size", config.size("intermediate_size"))
    gated_inner = config.count("shared_expert_intermediate_size")
    shared_inner = gated_inner or config.count("n_shared_experts") * inner
    step, period = config.size("decoder_sparse_step", 1), config.size("moe_layer_freq", 1)
    dense = config.items("mlp_only_layers")
    if len(dense) > blocks or not all(isinstance(index, int) for index in dense):
        raise config.refusal("mlp_only_layers", "a list of layers' numbers")
    sparse = frozenset(
        index
        for index in range(config.count("first_k_dense_replace"), blocks)
        if (index + 1) % step == 0 and index % period == 0
    )
    return Experts(count, per_token, inner, shared_inner, gated_inner > 0, sparse - set(dense))


def _latent(config: Config) -> Latent:
    sizes = ("kv_lora_rank", "qk_nope_head_dim", "qk_rope_head_dim", "v_head_dim")
    return Latent(config.count("q_lora_rank"), *map(config.size, sizes))
