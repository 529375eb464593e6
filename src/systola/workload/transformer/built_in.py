"""The transformers that have a built-in name, by their published hyper-parameters."""

from systola.workload.transformer.config import Config
from systola.workload.transformer.families import FAMILIES


def _config(name: str, model_type: str, **keys: object) -> Config:
    family = FAMILIES[model_type]
    return Config(name, model_type, family, {**family.defaults, **keys})


_LLAMA_70B = {
    "hidden_size": 8192,
    "intermediate_size": 28672,
    "num_hidden_layers": 80,
    "num_attention_heads": 64,
    "num_key_value_heads": 8,
}
TRANSFORMERS = {
    config.name: config
    for config in (
        _config("bert-base", "bert"),
        _config("gpt2", "gpt2"),
        _config("llama-2-7b", "llama"),
        _config("llama-2-70b", "llama", **_LLAMA_70B),
        _config(
            "llama-3-8b", "llama", vocab_size=128256, intermediate_size=14336, num_key_value_heads=8
        ),
        _config("llama-3-70b", "llama", vocab_size=128256, **_LLAMA_70B),
    )
}
