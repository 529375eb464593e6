"""`systola sweep`."""

from dataclasses import dataclass
from pathlib import Path
from textwrap import shorten
from typing import TYPE_CHECKING, Annotated, Any

import typer

from systola.cli import options
from systola.cli.options import option
from systola.cli.progress import progress_bar
from systola.errors import SystolaError, printable, suggest

if TYPE_CHECKING:
    from systola.studies.sweep.file import Entry, SweepFile
    from systola.studies.sweep.front import Pick
    from systola.studies.sweep.question import Answer, Question
    from systola.studies.sweep.space import Space

MAX_TARGET_CHARS = 200


@dataclass(frozen=True)
class WantedPick:
    name: str
    group: str | None
    path: Path


def sweep(
    sources: Annotated[
        list[str] | None, typer.Argument(metavar="WORKLOAD...", help=options.WORKLOAD_HELP)
    ] = None,
    vary: Annotated[
        list[str] | None,
        option("--vary", "KEY=VALUES", "Any key or batch: 8,16 or 8:64:8 or 8:256:x2; repeatable."),
    ] = None,
    file: Annotated[
        Path | None, option("--file", "SWEEP.toml", "Read the sweep from a file; options win.")
    ] = None,
    weights: Annotated[
        list[str] | None, option("--weight", "W1,W2", "How often each workload runs, in order.")
    ] = None,
    objectives: Annotated[
        str | None,
        option("--objectives", "A,B,C", "What the front is over.  [default: latency,energy,area]"),
    ] = None,
    require: Annotated[
        list[str] | None,
        option("--require", "LIMIT", "Such as 'area<=5' or 'latency<=10ms'; repeatable."),
    ] = None,
    rate: options.RateOption = None,
    samples: options.InputOption = None,
    labels: options.LabelsOption = None,
    until: options.UntilOption = None,
    budget: Annotated[
        int | None, option("--budget", "N", "Search the space, evaluating N designs.")
    ] = None,
    seed: Annotated[int | None, option("--seed", "N", "The search's seed.  [default: 0]")] = None,
    npu: Annotated[
        str | None, option("--npu", "NAME_OR_FILE", "The design to vary.  [default: reference]")
    ] = None,
    settings: options.SetOption = None,
    level: Annotated[
        str | None,
        option("--level", "LEVEL", "roofline, textbook or analytical.  [default: analytical]"),
    ] = None,
    objective: Annotated[
        str | None,
        option("--objective", "GOAL", "What mappings minimise: latency (default), energy or edp."),
    ] = None,
    batch: options.BatchOption = None,
    dims: options.DimOption = None,
    prefill: options.PrefillOption = None,
    decode: options.DecodeOption = None,
    generate: options.GenerateOption = None,
    draft: options.DraftOption = None,
    workers: Annotated[
        int | None, option("--workers", "N", "Use at most N cores.  [default: all]")
    ] = None,
    scheduler: Annotated[
        str | None, option("--scheduler", "ADDRESS", "Evaluate on a Dask cluster.")
    ] = None,
    out: options.OutOption = None,
    html: options.HtmlOption = None,
    as_json: options.JsonOption = False,
    save_picks: Annotated[
        list[str] | None,
        option(
            "--save-pick", "NAME[:DTYPE]=FILE", "Write a pick, such as fastest, as an NPU file."
        ),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace existing files, or another unfinished sweep.")
    ] = False,
) -> None:
    """Many designs and their Pareto front. With --out, an interrupted sweep resumes."""
    from systola.config import NPUConfig
    from systola.outputs import Outputs, check_place
    from systola.report.files.sweep import sweep_document
    from systola.report.terminal.sweep import sweep_page
    from systola.report.view.commands import Sources
    from systola.studies.sweep.engine import answer
    from systola.studies.sweep.file import SweepFile, read_sweep_file
    from systola.studies.sweep.front import picks
    from systola.studies.sweep.goals import Goals, default_objectives
    from systola.studies.sweep.question import Question, Trial
    from systola.studies.sweep.store import sidecar_of

    plan = read_sweep_file(file) if file else SweepFile()
    changes = options.changes_of(settings)
    space = space_of(plan, vary or [], changes)
    trial = Trial(samples or plan.input, labels or plan.labels, until or plan.until)
    usual = default_objectives(space.keys, is_scored=trial.labels is not None)
    named = next(x for x in (objectives, plan.objectives, usual) if x is not None)
    goals = Goals.of(named, [*plan.require, *(require or ())], plan.rate if rate is None else rate)
    config = NPUConfig.load(npu or plan.npu, plan.set).replace(changes)
    inputs = (file, npu or plan.npu, config.technology.node, *(sources or ()))
    inputs += (samples or plan.input, labels or plan.labels)
    inputs += tuple(entry.source for entry in plan.workload)
    options.check_places(inputs, out=out, html=html)
    check_place("the record of --out,", sidecar_of(out), (".json",), inputs)
    if batch is not None and "batch" in space.keys:
        raise SystolaError("--batch fixes the batch, which this sweep varies; leave one out")
    tokens = {"prefill": prefill, "decode": decode, "generate": generate, "draft": draft}
    sizes = {"batch": batch, "dims": options.dimensions(dims), **tokens}
    entries = entries_of(plan, sources, weights, sizes)
    method: list[Any] = [(level or plan.level).lower(), (objective or plan.objective).lower()]
    method += [
        plan.budget if budget is None else budget,
        plan.seed if seed is None else seed,
        trial,
    ]
    question = Question.of([(x.load(), x.weight) for x in entries], config, space, goals, *method)
    wanted = [wanted_pick(text, question) for text in save_picks or ()]
    if len({pick.path.resolve() for pick in wanted}) < len(wanted):
        raise SystolaError("--save-pick names one file twice; give each pick its own")
    for pick in wanted:
        check_place("--save-pick", pick.path, (".toml",), (*inputs, *question.nodes))
    page = Outputs(question.subject, [html], force=force)
    # Other limits, or another pick, would put another design in the file.
    about = question.subject, question.inputs
    designs = [Outputs((about, x.name, x.group), [x.path], force=force) for x in wanted]

    with progress_bar() as progress:
        found = answer(
            question,
            out=out,
            scheduler=scheduler,
            workers=workers,
            progress=progress,
            overwrite=force,
        )

    given = Sources(entries, npu or plan.npu, NPUConfig.load(npu or plan.npu), trial)
    if as_json:
        options.print_json(sweep_document(found))
    else:
        options.show(sweep_page(found, given))
    if html:
        from systola.report.html import sweep as html_report
        from systola.report.html.page import page_html

        page.write({html: page_html(html_report.sweep_page(found, given))})
    chosen = picks(found.table, question.goals, space.keys) if wanted else []
    for pick, outputs in zip(wanted, designs, strict=True):
        outputs.write({pick.path: pick_file(pick, chosen, found)})


def space_of(plan: "SweepFile", texts: list[str], settings: dict[str, str]) -> "Space":
    """A key given by --vary or --set takes the place of the file's values for it."""
    from systola.config.records import flatten, unique
    from systola.studies.sweep.space import KEYS, Space

    given = [options.assignments("--vary", [text], "array.rows=8,16") for text in texts]
    varied = unique(pair for each in given for pair in flatten(each, KEYS))
    fixed = dict(flatten(settings, KEYS))
    if both := varied.keys() & fixed.keys():
        raise SystolaError(f"{min(both)} is in both --set and --vary; leave one out")
    kept = {key: each for key, each in plan.vary.items() if key not in fixed} | varied
    sides = {"array.rows", "array.cols"}
    if ("array.shape" in kept and sides & fixed.keys()) or (
        "array.shape" in fixed and sides & kept.keys()
    ):
        raise SystolaError(
            "array.shape gives array.rows and array.cols; do not set one and vary the other"
        )
    return Space.of(kept)


def entries_of(
    plan: "SweepFile", sources: list[str] | None, weights: list[str] | None, sizes: dict[str, Any]
) -> list["Entry"]:
    from systola.studies.sweep.file import Entry

    entries = [Entry(source=source) for source in sources] if sources else plan.workload
    if not entries:
        raise SystolaError("sweep needs a WORKLOAD, such as resnet18, or a --file that names one")
    shares, text = [entry.weight for entry in entries], ",".join(weights or ())
    if weights:
        try:
            shares = [float(word) for word in text.split(",")]
        except ValueError:
            shares = []
    if len(shares) != len(entries):
        raise SystolaError(
            f"--weight {text}: give one number for each of the {len(entries)} workloads, "
            "in their order, as in --weight 3,1"
        )
    given = {name: size for name, size in sizes.items() if size is not None}
    pairs = zip(entries, shares, strict=True)
    return [entry.model_copy(update=given | {"weight": share}) for entry, share in pairs]


def wanted_pick(text: str, question: "Question") -> WantedPick:
    from systola.studies.sweep.front import dtype_keys, pick_names

    [(label, path)] = options.assignments("--save-pick", [text], "fastest=chip.toml").items()
    name, _, group = label.lower().partition(":")
    if name not in (names := pick_names(question.goals)):
        needs = {"least-power": "it needs --rate", "most-accurate": "it needs --input and --labels"}
        fix = needs.get(name) or suggest(name, names)
        raise SystolaError(f"--save-pick {text}: no such pick; {fix}")
    values = question.vary
    dtypes = [[dtype or "auto" for dtype in values[key]] for key in dtype_keys(list(values))]
    parts = group.split("/")
    if group and (len(parts) != len(dtypes) or not all(map(list.__contains__, dtypes, parts))):
        example = ":" * bool(dtypes) + "/".join(each[0] for each in dtypes)
        raise SystolaError(
            f"--save-pick {text}: {group} is not a dtype that this sweep varies; "
            f"write it as in {name}{example}={path}"
        )
    return WantedPick(name, group or None, Path(path))


def pick_file(wanted: WantedPick, found: list["Pick"], answer: "Answer") -> str:
    from systola.config.template import as_toml
    from systola.report.view.facts import operators

    pick = next((p for p in found if (p.name, p.group) == (wanted.name, wanted.group)), None)
    if pick is None:
        raise SystolaError(
            f"--save-pick {wanted.name}: no {wanted.group or 'swept'} design works and meets the "
            "constraints"
        )
    question = answer.question
    point = question.space.point(pick.row["design"])
    batch = point.pop("batch", None)
    feature = pick.why + (f", of {pick.group} designs" if pick.group else "")
    feature += f", at batch {batch}" if batch else ""
    target = shorten(question.name, MAX_TARGET_CHARS)
    labels = {"name": wanted.path.stem, "target_workload": target, "defining_feature": feature}
    missing = answer.caveats.unmodelled
    caveat = f"# Picked without the cost of {printable(operators(missing))}.\n" if missing else ""
    return caveat + as_toml(question.study.config.replace(labels | point), wanted.path.parent)
