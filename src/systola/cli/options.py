"""The options that several commands take, and what they do with them."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from systola.errors import SystolaError

if TYPE_CHECKING:
    from rich.console import RenderableType

    from systola.config import NPUConfig
    from systola.outputs import Inputs, Outputs
    from systola.workload.layers import Workload

DEFAULT_NPU = "reference"
PAGE_COLUMNS = 100
SUFFIXES = {
    "--out": (".csv", ".parquet"),
    "--html": (".html", ".htm"),
    "--result": (".npy", ".npz"),
    "--timeline": (".json",),
    "--vcd": (".vcd",),
}
WORKLOAD_HELP = (
    "MxKxN, a built-in name such as resnet50, an .onnx or .tflite file, a config.json,"
    " hf:OWNER/NAME or a SCALE-Sim .csv."
)


def option(name: str, metavar: str, purpose: str) -> Any:
    return typer.Option(name, metavar=metavar, help=purpose)


WorkloadArgument = Annotated[str, typer.Argument(metavar="WORKLOAD", help=WORKLOAD_HELP)]
LevelOption = Annotated[
    str,
    option("--level", "LEVEL", "roofline, textbook, analytical, cycle or rtl."),
]
ObjectiveOption = Annotated[
    str,
    option("--objective", "GOAL", "What mappings minimise: latency, energy or edp."),
]
NpuOption = Annotated[
    str,
    option("--npu", "NAME_OR_FILE", "A preset, a TOML file or a SCALE-Sim .cfg."),
]
SetOption = Annotated[
    list[str] | None,
    option("--set", "KEY=VALUE", "Change one key of the design; repeatable."),
]
BatchOption = Annotated[int | None, option("--batch", "N", "Batch size.  [default: 1]")]
DimOption = Annotated[
    list[str] | None,
    option("--dim", "NAME=N", "Size a dimension or a scalar input; repeatable."),
]
PrefillOption = Annotated[
    int | None, option("--prefill", "N", "A transformer's prompt, in tokens.")
]
DecodeOption = Annotated[
    int | None, option("--decode", "N", "One new token that sees N positions.")
]
GenerateOption = Annotated[int | None, option("--generate", "N", "N new tokens after the prompt.")]
DraftOption = Annotated[
    int | None, option("--draft", "K", "With --decode: check K tokens at once.")
]
RateOption = Annotated[
    float | None,
    option("--rate", "N", "Inputs a second, at which power is averaged."),
]
InputOption = Annotated[
    Path | None,
    option("--input", "X.npy", "Compute a trained model on these samples."),
]
LabelsOption = Annotated[
    Path | None, option("--labels", "L.npy", "Their classes, for the accuracy.")
]
UntilOption = Annotated[
    str | None, option("--until", "TENSOR", "Stop at this tensor of the model.")
]
AOption = Annotated[Path | None, option("--a", "A.npy", "A real M×K matrix, to give with --b.")]
BOption = Annotated[Path | None, option("--b", "B.npy", "The K×N matrix that multiplies it.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object, nothing else.")]
OutOption = Annotated[Path | None, option("--out", "FILE", "Write the table as .csv or .parquet.")]
HtmlOption = Annotated[Path | None, option("--html", "FILE", "Write a page that works offline.")]
AllOption = Annotated[bool, typer.Option("--all", help="List every layer, in running order.")]
ForceOption = Annotated[
    bool, typer.Option("--force", help="Replace a file that is edited, or about another job.")
]


class Command(TyperCommand):
    """Refuses an option that is given twice, where the second would silently replace the first."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, order = self.make_parser(ctx).parse_args(args=list(args))
        for option, times in Counter(order).items():
            if times > 1 and not option.multiple and not getattr(option, "is_flag", False):
                ctx.fail(f"{option.opts[0]} is given {times} times, but takes one value; keep one")
        return super().parse_args(ctx, args)


def group(purpose: str) -> typer.Typer:
    """Return a command that has commands of its own, and lists them when none is named."""

    def overview(context: typer.Context) -> None:
        if context.invoked_subcommand is None:
            typer.echo(context.get_help())

    return typer.Typer(
        help=purpose, callback=overview, invoke_without_command=True, rich_markup_mode=None
    )


def check_places(inputs: "Inputs", **paths: Path | None) -> None:
    """Check where the options of these names, such as `html`, are to write."""
    from systola.outputs import check_place

    for name, path in paths.items():
        check_place(f"--{name}", path, SUFFIXES[f"--{name}"], inputs)


def outputs_for(
    workloads: Iterable["Workload"],
    designs: Iterable["NPUConfig"],
    *paths: Path | None,
    force: bool,
    detail: object = None,
) -> "Outputs":
    """`detail` is whatever else tells this job's subject from another's, such as real matrices."""
    from systola.model.estimate import subject_of
    from systola.outputs import Outputs

    subject = subject_of(workloads, designs)
    return Outputs(subject if detail is None else (subject, detail), paths, force=force)


def assignments(option: str, texts: list[str] | None, example: str) -> dict[str, str]:
    """Split each `KEY=VALUE`, in the order given. The last value of a key wins."""
    values: dict[str, str] = {}
    for text in texts or ():
        key, _, value = (part.strip() for part in text.partition("="))
        if not key or not value:
            raise SystolaError(f"{option} {text}: needs a name and a value, as in {example}")
        values.pop(key, None)
        values[key] = value
    return values


def changes_of(settings: list[str] | None) -> dict[str, str]:
    return assignments("--set", settings, "array.rows=32")


def load_config(npu: str, settings: list[str] | None) -> "NPUConfig":
    from systola.config import NPUConfig

    return NPUConfig.load(npu, changes_of(settings))


def read_workload(
    source: str,
    batch: int | None,
    dims: list[str] | None,
    **tokens: int | None,
) -> "Workload":
    from systola.workload import load_workload

    return load_workload(source, batch=batch, dims=dimensions(dims), **tokens)


def dimensions(dims: list[str] | None) -> dict[str, int] | None:
    sizes = {}
    for name, value in assignments("--dim", dims, "sequence=128").items():
        try:
            sizes[name] = int(value)
        except ValueError:
            raise SystolaError(
                f"--dim {name}={value}: not a whole number; write it as in {name}=128"
            ) from None
    return sizes or None


def print_json(document: object) -> None:
    import json

    typer.echo(json.dumps(document, indent=2, allow_nan=False))


def show(renderable: "RenderableType") -> None:
    """Print at most a page wide. Strings are plain text: style with `rich.text.Text`."""
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False)
    console.width = min(console.width, PAGE_COLUMNS) if console.is_terminal else PAGE_COLUMNS
    console.print(renderable)
