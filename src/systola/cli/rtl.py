"""`systola rtl`: write, test and synthesise a design's circuit."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from systola.cli import options
from systola.cli.options import DEFAULT_NPU, ForceOption, JsonOption, NpuOption, SetOption, option
from systola.cli.progress import progress_bar, spinner
from systola.errors import CheckFailedError, SystolaError, require_extra

if TYPE_CHECKING:
    from systola.files import Content
    from systola.rtl.verify.bench import Bench
    from systola.rtl.verify.suite import Check, Verdict

DEFAULT_FOLDER = Path("rtl")

rtl = options.group("Write a design's SystemVerilog, test it, or synthesise it.")


@rtl.command(cls=options.Command)
def emit(
    npu: NpuOption = DEFAULT_NPU,
    settings: SetOption = None,
    out: Annotated[Path, option("--out", "DIR", "The folder to write.")] = DEFAULT_FOLDER,
    prefix: Annotated[
        str, option("--prefix", "NAME", "The start of every module's name.")
    ] = "systola_",
    source: Annotated[
        str | None, option("--model", "MODEL", "A trained network for the example to run.")
    ] = None,
    inputs: Annotated[
        Path | None, option("--input", "X.npy", "Its samples, of which the first few run.")
    ] = None,
    until: options.UntilOption = None,
    dims: options.DimOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write the sources, constraints, a C driver and an example."""
    from systola.report.files.rtl import emit_document
    from systola.report.terminal.rtl import emit_text
    from systola.simulation import example

    for name, value in (("--input", inputs), ("--until", until), ("--dim", dims or None)):
        if source is None and value is not None:
            raise SystolaError(f"{name} needs a trained network; give it with --model")
    if source is not None and inputs is None:
        raise SystolaError("--model needs samples to run on; give them with --input X.npy")
    config = options.load_config(npu, settings)
    model = None
    if source is not None:
        model = example.Model(options.read_workload(source, None, dims), inputs, until)
    paths = example.emit(config, out, prefix=prefix, model=model, overwrite=force)
    if as_json:
        options.print_json(emit_document(config, out, prefix, paths))
    else:
        typer.echo(emit_text(config, out, paths))


@rtl.command("test", cls=options.Command)
def run_tests(
    npu: NpuOption = DEFAULT_NPU,
    settings: SetOption = None,
    simulator: Annotated[
        Literal["icarus", "verilator"] | None,
        typer.Option(
            "--simulator", case_sensitive=False, help="Default: Icarus, or else Verilator."
        ),
    ] = None,
    formal: Annotated[bool, typer.Option("--formal", help="Also run the formal proofs.")] = False,
    only: Annotated[str, option("--only", "TEXT", "Only the checks with this in their name.")] = "",
    vcd: Annotated[Path | None, option("--vcd", "DIR", "Leave each bench's waves here.")] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Simulate the design's blocks against the Python models."""
    from systola.report.files.rtl import verdicts_document
    from systola.report.terminal.rtl import failure_message, verdicts_page
    from systola.rtl.emit.circuit import circuit_of
    from systola.rtl.emit.sources import design_sources
    from systola.rtl.run.simulators import first_installed
    from systola.rtl.synth.yosys import require_yosys
    from systola.rtl.verify import suite
    from systola.rtl.verify.formal import design_proofs
    from systola.simulation.benches import design_benches

    config = options.load_config(npu, settings)
    circuit, sources = circuit_of(config), design_sources(config)
    chosen = first_installed(simulator) if simulator else first_installed("icarus", "verilator")
    require_extra("rtl", "cocotb")
    require_extra("rtl", "cocotbext")
    benches = design_benches(config)
    waves = {bench.name: suite.vcd_path(bench, vcd) for bench in benches} if vcd else {}

    def keep_waves(bench: "Bench", content: "Content") -> None:
        outputs.write({waves[bench.name]: content})

    checks = [suite.bench_check(x, sources, chosen, keep_waves if vcd else None) for x in benches]
    if formal:
        require_yosys()
        checks += [suite.proof_check(proof, sources) for proof in design_proofs(circuit)]
    checks = select(checks, only)
    if vcd:
        make_folder(vcd)
    outputs = options.outputs_for([], [config], *(waves.get(x.name) for x in checks), force=force)
    verdicts = run_with_progress(checks)
    if as_json:
        options.print_json(verdicts_document(config, chosen, verdicts))
    else:
        options.show(verdicts_page(config, chosen, verdicts, vcd))
    if failures := [verdict for verdict in verdicts if not verdict.result.ok]:
        raise CheckFailedError(failure_message(failures))


@rtl.command(cls=options.Command)
def synth(
    npu: NpuOption = DEFAULT_NPU,
    settings: SetOption = None,
    block_name: Annotated[
        Literal["chip", "array", "l2", "mac", "mac-basic"],
        typer.Option("--block", case_sensitive=False, help="What to synthesise."),
    ] = "chip",
    fmax: Annotated[
        bool,
        typer.Option("--fmax", help="Also route it on an ECP5, for its Fmax and critical path."),
    ] = False,
    liberty: Annotated[
        Path | None,
        option("--liberty", "FILE", "Also give its area in these cells."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Count the design's LUTs, flip-flops, DSPs and RAMs on an FPGA."""
    from systola.report.files.synth import synthesis_document
    from systola.report.terminal.synth import synthesis_page
    from systola.rtl.emit.sources import design_sources
    from systola.rtl.synth.area import cell_areas, read_liberty
    from systola.rtl.synth.blocks import BLOCKS
    from systola.rtl.synth.fmax import routed_timing
    from systola.rtl.synth.fpga import fpga_resources
    from systola.studies.synthesis import Synthesis

    config = options.load_config(npu, settings)
    sources, block = design_sources(config), BLOCKS[block_name]
    library = timing = areas = None
    # The steps that may refuse come first.
    if liberty:
        with spinner("Checking the cell library"):
            library = read_liberty(liberty, sources)
    if fmax:
        with spinner("Placing and routing on an ECP5"):
            timing = routed_timing(sources, block)
    if library:
        with spinner("Mapping to standard cells"):
            areas = cell_areas(sources, block, library)
    with spinner("Mapping to UltraScale+"):
        result = Synthesis(config, block, fpga_resources(sources, block), timing, areas)
    if as_json:
        options.print_json(synthesis_document(result))
    else:
        options.show(synthesis_page(result))


def select(checks: Sequence["Check"], text: str) -> list["Check"]:
    if chosen := [check for check in checks if text.lower() in check.name.lower()]:
        return chosen
    names = ", ".join(check.name for check in checks)
    raise SystolaError(f"--only {text}: no check has this in its name; choose from {names}")


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SystolaError(f"--vcd {folder}: {error.strerror}; write somewhere else") from None


def run_with_progress(checks: Sequence["Check"]) -> list["Verdict"]:
    """Return the verdicts in the order of `checks`."""
    from systola.rtl.verify.suite import run_checks

    verdicts: dict[Check, Verdict] = {}
    with progress_bar(checks[0].name) as progress:
        for verdict in run_checks(checks):
            verdicts[verdict.check] = verdict
            waiting = [check.name for check in checks if check not in verdicts]
            if progress and waiting:
                progress(waiting[0], len(verdicts) / len(checks))
    return [verdicts[check] for check in checks]
