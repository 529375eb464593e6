"""The transformers that have a built-in name, by their published hyper-parameters."""

from systola.workload.transformer.config import config_of

_KEYS: dict[str, dict[str, object]] = {
    "bert-base": {"model_type": "bert"},
    "gpt2": {"model_type": "gpt2"},
    "llama-3-8b": {
        "model_type": "llama",
        "vocab_size": 128256,
        "intermediate_size": 14336,
        "num_key_value_heads": 8,
    },
}
TRANSFORMERS = {name: config_of(name, keys) for name, keys in _KEYS.items()}
