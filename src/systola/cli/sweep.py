"""`systola sweep`."""

from dataclasses import dataclass
from pathlib import Path
from textwrap import shorten
from typing import TYPE_CHECKING, Annotated, Any

import typer

from systola.cli import destinations, options
from systola.cli.progress import progress_bar
from systola.errors import SystolaError, suggest
from systola.files import refuse_existing, write_atomically

if TYPE_CHECKING:
    from systola.config import NPUConfig
    from systola.explore.front import Pick
    from systola.explore.space import Space
    from systola.explore.sweep_file import SweepFile
    from systola.workload.layers import Workload

PICKS = ("fastest", "least-energy", "best-edp", "smallest")
MAX_TARGET_CHARS = 200


def option(name: str, metavar: str, purpose: str) -> Any:
    return typer.Option(name, metavar=metavar, help=purpose)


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
        option("--save-pick", "NAME[:DTYPE]=FILE", f"Write an NPU file of: {', '.join(PICKS)}."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace existing files, or another unfinished sweep.")
    ] = False,
) -> None:
    """Many designs and their Pareto front. With --out, an interrupted sweep resumes."""
    from systola.config import NPUConfig
    from systola.explore import sweep as engine
    from systola.explore.front import picks
    from systola.explore.goals import Goals, default_objectives
    from systola.explore.sweep_file import SweepFile, read_sweep_file
    from systola.table_files import SUFFIXES

    plan = read_sweep_file(file) if file else SweepFile()
    changes = options.assignments("--set", settings, "array.rows=32")
    space = space_of(plan, vary or [], changes)
    named = next(
        x for x in (objectives, plan.objectives, default_objectives(space.keys)) if x is not None
    )
    goals = Goals.of(named, [*plan.require, *(require or ())])
    config = NPUConfig.load(npu or plan.npu, plan.set).replace(changes)
    inputs = (file, npu or plan.npu, config.technology.node, *(sources or ()))
    inputs += tuple(entry.source for entry in plan.workload)
    wanted = [wanted_pick(text, space) for text in save_picks or ()]
    if len({pick.path.resolve() for pick in wanted}) < len(wanted):
        raise SystolaError("--save-pick names one file twice; give each pick its own")
    for pick in wanted:
        destinations.check_destination("--save-pick", pick.path, (".toml",), inputs)
        refuse_existing(pick.path, overwrite=force)
    if out:
        destinations.check_destination("--out", out, SUFFIXES, inputs)
    if html:
        destinations.check_page(html, inputs, force=force)
    if batch is not None and "batch" in space.keys:
        raise SystolaError("--batch fixes the batch, which this sweep varies; leave one out")
    sizes = {"batch": batch, "dims": options.dimensions(dims), "prefill": prefill, "decode": decode}
    workloads = workloads_of(plan, sources, weights, sizes)

    method: dict[str, Any] = {
        "level": (level or plan.level).lower(),
        "objective": (objective or plan.objective).lower(),
        **goals.as_dict(),
    }
    with progress_bar("starting") as progress:
        table = engine.sweep(
            workloads,
            config,
            dict(zip(space.keys, space.values, strict=True)),
            budget=plan.budget if budget is None else budget,
            seed=plan.seed if seed is None else seed,
            out=out,
            scheduler=scheduler,
            workers=workers,
            progress=progress,
            overwrite=force,
            **method,
        )

    name = " + ".join(workload.name for workload, _ in workloads)
    if html:
        from systola.report.html.sweep import write_sweep_page

        write_sweep_page(html, name, table, goals, space.keys)
    from systola.report.sweep import sweep_document, sweep_page

    if as_json:
        options.print_json(sweep_document(name, table, goals, space.keys))
    else:
        options.show(sweep_page(name, table, goals, space.keys))
    found = picks(table, goals, space.keys) if wanted else []
    for pick in wanted:
        save_pick(pick, found, config, space, name, force=force)


def space_of(plan: "SweepFile", texts: list[str], settings: dict[str, str]) -> "Space":
    """A key given by --vary or --set takes the place of the file's values for it."""
    from systola.config.records import flatten, unique
    from systola.explore.space import KEYS, Space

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


def workloads_of(
    plan: "SweepFile", sources: list[str] | None, weights: list[str] | None, sizes: dict[str, Any]
) -> list[tuple["Workload", float]]:
    from systola.explore.sweep_file import Entry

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
    loaded = [entry.model_copy(update=given).load() for entry in entries]
    return list(zip(loaded, shares, strict=True))


def wanted_pick(text: str, space: "Space") -> WantedPick:
    from systola.explore.front import dtype_keys

    [(label, path)] = options.assignments("--save-pick", [text], "fastest=chip.toml").items()
    name, _, group = label.lower().partition(":")
    if name not in PICKS:
        raise SystolaError(f"--save-pick {text}: no such pick; {suggest(name, PICKS)}")
    values = dict(zip(space.keys, space.values, strict=True))
    dtypes = [[dtype or "auto" for dtype in values[key]] for key in dtype_keys(space.keys)]
    parts = group.split("/")
    if group and (len(parts) != len(dtypes) or not all(map(list.__contains__, dtypes, parts))):
        example = ":" * bool(dtypes) + "/".join(each[0] for each in dtypes)
        raise SystolaError(
            f"--save-pick {text}: {group} is not a dtype that this sweep varies; "
            f"write it as in {name}{example}={path}"
        )
    return WantedPick(name, group or None, Path(path))


def save_pick(
    wanted: WantedPick,
    found: list["Pick"],
    config: "NPUConfig",
    space: "Space",
    target: str,
    *,
    force: bool,
) -> None:
    from systola.config.template import as_toml

    pick = next((p for p in found if (p.name, p.group) == (wanted.name, wanted.group)), None)
    if pick is None:
        raise SystolaError(
            f"--save-pick {wanted.name}: no {wanted.group or 'swept'} design works and meets the "
            "constraints"
        )
    point = space.point(pick.row["design"])
    batch = point.pop("batch", None)
    feature = pick.why + (f", of {pick.group} designs" if pick.group else "")
    feature += f", at batch {batch}" if batch else ""
    target = shorten(target, MAX_TARGET_CHARS)
    labels = {"name": wanted.path.stem, "target_workload": target, "defining_feature": feature}
    design = config.replace(labels | point)
    with write_atomically(wanted.path, overwrite=force) as scratch:
        scratch.write_text(as_toml(design, wanted.path.parent), encoding="utf-8")
