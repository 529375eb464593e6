"""A sweep in words: what was asked, and how keys, limits and results are written."""

from collections.abc import Callable

from systola.config import NPUConfig, preset_names
from systola.report import text
from systola.report.view.commands import Sources, changed_keys
from systola.report.view.facts import PLAIN, Fact, fact
from systola.studies.sweep.goals import Constraint, Metric
from systola.studies.sweep.question import Question
from systola.workload.layers import Workload

TITLES = {
    "energy_per_input": "Energy/input",
    "tokens": "Decoding",
    "tokens_per_user": "Each user",
    "tokens_per_chip": "Each chip",
    "first_token": "First token",
}
FORMATS: dict[str, Callable[[float], str]] = {
    "s": text.duration,
    "pJ": text.energy,
    "W": text.power,
    "share": text.accuracy,
    "inputs/s": lambda rate: f"{text.figure(rate)}/s",
}


def premises(question: Question, sources: Sources | None) -> list[Fact]:
    """Return all that the figures rest on, besides the keys that vary."""
    study, rate = question.study, question.goals.rate
    name = study.config.name
    preset = NPUConfig.load(name) if name in preset_names() else NPUConfig.load()
    changed = [f"{key}={text.typed(x)}" for key, x in changed_keys(question, preset).items()]
    entries = sources.workloads if sources else ()
    options = [f"--dim {name}={size}" for x in entries for name, size in x.dims.items()]
    work = " + ".join(
        (f"{weight:g} × " if weight != 1 else "") + workload.name + _sizes(workload)
        for workload, weight in zip(study.workloads, study.weights, strict=True)
    )
    design = f"{name}: " * (name != preset.name) + preset.name
    design += f" with {', '.join(changed)}" if changed else ""
    method = [f"{study.level} level", f"mapped for {study.objective}", *options]
    method += [f"power at {rate:g} inputs a second" if rate else "power without a pause"]
    method += (
        [f"accuracy on {question.scorer.about['samples']:,} samples"] if question.scorer else []
    )
    found = [("Base design", design), ("Work", " · ".join([work, *method]))]
    if search := question.search:
        tried = f"{search['budget']:,} of {question.space.size:,} designs, seed {search['seed']}"
        found.append(("Search", f"{tried}; a better one may be among the rest"))
    return [fact(label, words, style=PLAIN) for label, words in found]


def _sizes(workload: Workload) -> str:
    language = workload.language
    sizes = {
        "batch": workload.batch * (workload.batch > 1),
        "prefill": language and language.prefill_tokens,
        "decode": language and not language.generated_tokens and language.decode_positions,
        "generate": language and language.generated_tokens,
        "draft": language and language.draft_tokens > 1 and language.draft_tokens,
    }
    stated = ", ".join(f"{name} {size}" for name, size in sizes.items() if size)
    return f" ({stated})" if stated else ""


def title_of(metric: Metric) -> str:
    return TITLES.get(metric.name, metric.name.capitalize())


def quantity(metric: Metric, value: float | None) -> str:
    if value is None:
        return ""
    if metric.unit in FORMATS:
        return FORMATS[metric.unit](value)
    return f"{text.figure(value)} {metric.unit}"


def limit_text(limit: Constraint) -> str:
    relation = limit.relation.replace("<=", "≤").replace(">=", "≥")
    return f"{limit.metric.name} {relation} {quantity(limit.metric, limit.limit)}"
