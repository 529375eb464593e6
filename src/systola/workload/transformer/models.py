"""Whole models: embeddings, a stack of blocks and a head, for a prompt or a new token."""

from functools import partial

from systola.errors import SystolaError
from systola.workload.layers import Axis, Language, Operand, Product, Workload
from systola.workload.sizes import check_counts, check_size
from systola.workload.transformer.attention import Context, attend
from systola.workload.transformer.blocks import block
from systola.workload.transformer.builder import Builder, Tensor
from systola.workload.transformer.config import Config
from systola.workload.transformer.shape import shape_of

DEFAULT_PROMPT_TOKENS = 128
MAX_TOKENS = 2**24


def transformer(
    config: Config, batch: int = 1, prefill: int | None = None, decode: int | None = None
) -> Workload:
    """Return a prompt of `prefill` tokens, a new token that sees `decode` positions, or both."""
    prefill, decode = _tokens(prefill, "--prefill"), _tokens(decode, "--decode")
    form = config.family.form
    if decode and form in ("text encoder", "image encoder"):
        raise SystolaError(f"{config.name} is an encoder and generates nothing; leave out --decode")
    if prefill and form == "image encoder":
        raise SystolaError(f"{config.name} reads an image, not tokens; leave out --prefill")
    prompt = prefill or (0 if decode else DEFAULT_PROMPT_TOKENS)
    net = Builder(shape_of(config), batch)
    language, outputs = None, frozenset[int]()
    if form == "text encoder":
        outputs = _text_encoder(net, config, prompt)
    elif form == "image encoder":
        outputs = _image_encoder(net, config)
    else:
        language = _generate(net, config, prompt, decode or 0)
    workload = Workload(
        config.name,
        tuple(net.layers),
        outputs,
        sum(net.weights.values()),
        batch,
        notes=config.notes + _notes(config, prompt, decode or 0),
        language=language,
        at_batch=partial(transformer, config, prefill=prefill, decode=decode),
    )
    return check_counts(workload)


def _tokens(tokens: int | None, option: str) -> int | None:
    if tokens is None:
        return None
    if (tokens := check_size(tokens, option)) > MAX_TOKENS:
        raise SystolaError(f"{option} is {tokens:,}; give at most {MAX_TOKENS:,} tokens")
    return tokens


def _notes(config: Config, prompt: int, positions: int) -> tuple[str, ...]:
    family = config.family
    if family.form == "encoder-decoder" and not prompt:
        return (f"The decoder attends to a prompt of {DEFAULT_PROMPT_TOKENS}; --prefill sets it.",)
    if family.positions == "learned" and family.form != "image encoder":
        learned = config.size("max_position_embeddings")
        if max(prompt, positions) > learned:
            return (f"The model has only {learned:,} positions; it is costed as if it had more.",)
    return ()


def _generate(net: Builder, config: Config, prompt: int, positions: int) -> Language:
    """An encoder-decoder's prompt is its encoder's, and ends with the decoder's first token."""
    blocks, encoded = len(net.shape.windows), 0
    if config.family.form == "encoder-decoder":
        blocks = config.blocks("num_decoder_layers", blocks)
        encoded = prompt or DEFAULT_PROMPT_TOKENS
        memory = _encode(net, "encoder.", _embed(net, config, "encoder.", encoded))
        _decode(net, config, blocks, 1, 1, encoded, memory)
        if not prompt:  # It was built for its parameters alone.
            net.layers.clear()
    elif prompt:
        _decode(net, config, blocks, prompt, prompt)
    prefill_layers = len(net.layers)
    if positions:
        net.prefix = "decode." if prompt else ""
        _decode(net, config, blocks, 1, positions, encoded)
    active = sum(net.weights.values()) - sum(net.idle_parameters.values())
    kv_elements = blocks * net.shape.kv_elements_per_block
    return Language(prompt, positions, prefill_layers, active, kv_elements)


def _decode(
    net: Builder,
    config: Config,
    blocks: int,
    tokens: int,
    positions: int,
    encoded: int = 0,
    memory: Tensor | None = None,
) -> None:
    """Run `tokens` through the decoder, and score the last. `encoded` is its encoder's length."""
    x = _embed(net, config, "", tokens)
    to_encoder = Context(encoded, causal=False, cached=True)
    for index in range(blocks):
        name = f"layer{index}"
        cross = partial(attend, net, f"{name}.cross", source=memory, context=to_encoder)
        window = 0 if encoded else net.shape.windows[index]
        context = Context(positions, causal=True, cached=True, window=window)
        x = block(net, name, index, x, context, cross if encoded else None)
    _word_scores(net, config, net.norm("norm", x.part(net.batch, x.width)))


def _encode(net: Builder, stack: str, x: Tensor) -> Tensor:
    context = Context(x.rows // net.batch, causal=False, cached=False)
    for index in range(len(net.shape.windows)):
        x = block(net, f"{stack}layer{index}", index, x, context)
    return x if net.shape.family.norms == "after" else net.norm(f"{stack}norm", x)


def _embed(net: Builder, config: Config, stack: str, tokens: int) -> Tensor:
    hidden, family = net.shape.hidden, config.family
    net.weights["words"] = config.size("vocab_size") * hidden
    added_rows = segments = 0
    if family.positions == "learned":
        segments = config.count("type_vocab_size")
        net.weights["positions"] = (config.size("max_position_embeddings") + segments) * hidden
        added_rows = tokens + segments
    elif family.positions == "relative":
        buckets = config.size("relative_attention_num_buckets")
        net.weights[f"{stack}positions"] = buckets * net.shape.heads
    # The words' rows depend on the input, so unlike the other tables' they grow with the batch.
    words = Tensor(Operand(), net.batch * tokens, hidden)
    return net.vector(f"{stack}embed", "embedding", words, 1 + bool(segments), added_rows * hidden)


def _word_scores(net: Builder, config: Config, x: Tensor) -> None:
    words, bias = config.size("vocab_size"), config.family.head_bias
    net.linear("lm_head", x, words, bias)
    if config.flag("tie_word_embeddings"):
        net.weights["lm_head"] = words * bias


def _text_encoder(net: Builder, config: Config, tokens: int) -> frozenset[int]:
    x = _encode(net, "", net.norm("embed.norm", _embed(net, config, "", tokens)))
    task = _task(config)
    if task in ("MaskedLM", "PreTraining"):
        y = net.linear("transform", x, x.width, True, (net.shape.activation,))
        _word_scores(net, config, net.norm("transform.norm", y))
    if task in ("TokenClassification", "QuestionAnswering"):
        net.linear("classifier", x, _labels(config), True)
    elif task != "MaskedLM":
        pooled = _pool(net, x)
        if task:
            net.linear("classifier", pooled, 1 if "Choice" in task else _labels(config), True)
    return frozenset(() if task else x.operand.sources)


def _image_encoder(net: Builder, config: Config) -> frozenset[int]:
    hidden, sides = net.shape.hidden, config.sides("image_size")
    rows, cols = (
        Axis(side, side // patch, patch, patch)
        for side, patch in zip(sides, config.sides("patch_size"), strict=True)
    )
    if not (patches := rows.outputs * cols.outputs):
        raise config.refusal("patch_size", "a patch no larger than the image")
    k, tokens = config.size("num_channels") * rows.kernel * cols.kernel, patches + 1
    net.weights["patches"] = (k + 1) * hidden
    net.weights["positions"] = added = (tokens + 1) * hidden  # With the class token.
    conv = Product("patches", "conv", net.batch * patches, k, hidden, axes=(rows, cols), bias=True)
    x = net.append(conv, net.batch * tokens, hidden)
    x = _encode(net, "", net.vector("embed", "embedding", x, 1, added))
    if _task(config) == "ImageClassification":
        net.linear("classifier", x.part(net.batch, hidden), _labels(config), True)
        return frozenset()
    _pool(net, x)
    return frozenset(x.operand.sources)


def _pool(net: Builder, x: Tensor) -> Tensor:
    return net.linear("pooler", x.part(net.batch, x.width), x.width, True, ("tanh",))


def _task(config: Config) -> str:
    """Return what follows `For` in the model's class, as in `BertForMaskedLM`."""
    return str(next(iter(config.items("architectures")), "")).partition("For")[2]


def _labels(config: Config) -> int:
    names = config.value("id2label")
    return len(names) if names and isinstance(names, dict) else config.size("num_labels", 2)
