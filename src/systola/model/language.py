"""The figures by which a language model is judged, and whether a workload fits DRAM."""

from collections.abc import Sequence

from systola.config import NPUConfig
from systola.dtypes import BITS
from systola.model.machine import ceil_div
from systola.model.results import Footprint, LanguageFigures, LayerResult
from systola.workload.layers import Workload


def footprint(config: NPUConfig, workload: Workload) -> Footprint:
    weight_bytes = ceil_div(workload.parameters * BITS[config.weight_dtype], 8)
    kv_bytes = 0
    if language := workload.language:
        tokens = workload.batch * max(language.prefill_tokens, language.decode_positions)
        kv_bytes = ceil_div(tokens * language.kv_elements_per_token * BITS[config.kv_dtype], 8)
    return Footprint(
        weight_bytes, kv_bytes, weight_bytes + kv_bytes <= config.dram.size_gib * 2**30
    )


def language_figures(
    config: NPUConfig, workload: Workload, layers: Sequence[LayerResult]
) -> LanguageFigures | None:
    if not (language := workload.language):
        return None
    prefill, decode = layers[: language.prefill_layers], layers[language.prefill_layers :]
    decode_s = sum(layer.latency_s for layer in decode)
    if prefill:  # The host starts each new token as it started the prompt.
        decode_s += prefill[0].dispatch_cycles / (config.clock_ghz * 1e9)
    return LanguageFigures(
        language.prefill_tokens,
        language.decode_positions,
        sum(layer.latency_s for layer in prefill) if prefill else None,
        workload.batch / decode_s if decode else None,
        sum(layer.energy_pj for layer in decode) / workload.batch if decode else None,
    )
