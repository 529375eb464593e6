"""`systola trace`."""

from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from systola.cli import options
from systola.cli.options import option
from systola.errors import CheckFailedError, SystolaError, quote

if TYPE_CHECKING:
    from systola.config import NPUConfig
    from systola.sim.trace.recording import Recording
    from systola.sim.trace.stimulus import Stimulus

ShapeArgument = Annotated[
    str | None, typer.Argument(metavar="MxKxN", help="A product of small seeded values: 4x4x4.")
]
LevelOption = Annotated[
    Literal["cycle", "rtl"],
    typer.Option("--level", case_sensitive=False, help="Clock the Python array, or the circuit."),
]
CycleOption = Annotated[int | None, option("--cycle", "N", "Show the PEs in this cycle.")]
FollowOption = Annotated[
    list[str] | None,
    option("--follow", "'C[0,0]'", "Follow a value of A, B or C; repeatable."),
]
VcdOption = Annotated[Path | None, option("--vcd", "FILE", "Write every register's waveform.")]
HtmlOption = Annotated[Path | None, option("--html", "FILE", "Write a page that plays the trace.")]


def trace(
    shape: ShapeArgument = None,
    npu: options.NpuOption = options.DEFAULT_NPU,
    settings: options.SetOption = None,
    level: LevelOption = "cycle",
    a: options.AOption = None,
    b: options.BOption = None,
    cycle: CycleOption = None,
    follow: FollowOption = None,
    vcd: VcdOption = None,
    html: HtmlOption = None,
    as_json: options.JsonOption = False,
    force: options.ForceOption = False,
) -> None:
    """One product on the array: time, space, data and phases."""
    from systola.arrays import digest_array
    from systola.sim.trace.analysis import analyse
    from systola.sim.trace.paths import parse_element

    options.check_places((npu, a, b), vcd=vcd, html=html)
    config = options.load_config(npu, settings)
    stimulus = read_stimulus(config, shape, a, b)
    operands = digest_array(stimulus.a), digest_array(stimulus.b)
    outputs = options.outputs_for([], [config], vcd, html, force=force, detail=operands)
    folding = stimulus.folding
    if cycle is not None and not 0 <= cycle < folding.cycles:
        raise SystolaError(f"--cycle {cycle}: outside the trace; choose 0 to {folding.cycles - 1}")
    elements = [parse_element(text, folding) for text in follow or ()]

    analysis = analyse(stimulus, record(stimulus, level))

    files = {}
    if vcd:
        from systola.report.trace.waves import write_vcd

        write_vcd(analysis, waves := StringIO())
        files[vcd] = waves.getvalue()
    if html:
        from systola.report.trace.page import trace_html

        files[html] = trace_html(analysis, cycle, next(iter(elements), None))
    outputs.write(files)
    if as_json:
        from systola.report.trace.document import trace_document

        options.print_json(trace_document(analysis, cycle, elements))
    else:
        from systola.report.trace.terminal import trace_page

        options.show(trace_page(analysis, cycle, elements))
    if not analysis.passed:
        raise CheckFailedError("the trace disagrees with NumPy's product or a latency formula")


def record(stimulus: "Stimulus", level: str) -> "Recording":
    if level == "rtl":
        from systola.rtl.verify.trace import simulate_circuit

        return simulate_circuit(stimulus)
    from systola.sim.trace.simulate import simulate

    return simulate(stimulus)


def read_stimulus(
    config: "NPUConfig", shape: str | None, a_path: Path | None, b_path: Path | None
) -> "Stimulus":
    from systola.sim.numerics.operands import as_operands, load_matrix
    from systola.sim.trace.folding import folding_of
    from systola.sim.trace.stimulus import readable_operands, stimulus_of

    dtypes = config.activation_dtype, config.weight_dtype
    if shape is None and a_path and b_path:
        a, b = as_operands(load_matrix(a_path), load_matrix(b_path), *dtypes)
        return stimulus_of(folding_of(config, len(a), len(b), b.shape[1]), a, b)
    if shape is None or a_path or b_path:
        raise SystolaError("trace takes either a product, such as 4x4x4, or both --a and --b")
    folding = folding_of(config, *read_shape(shape))
    return stimulus_of(folding, *as_operands(*readable_operands(folding), *dtypes))


def read_shape(text: str) -> tuple[int, int, int]:
    from systola.workload import load_workload
    from systola.workload.layers import Product

    match load_workload(text).layers:
        case [Product(m=m, k=k, n=n, count=1)]:
            return m, k, n
    raise SystolaError(
        f"{quote(text)} is not one product; give MxKxN, such as 4x4x4 "
        "(`systola inspect` lists the layers' shapes)"
    )
