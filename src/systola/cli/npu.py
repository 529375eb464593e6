"""`systola npu`: list, show and start designs."""

import shlex
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from systola.cli import options
from systola.cli.options import DEFAULT_NPU, ForceOption, JsonOption, NpuOption, SetOption
from systola.errors import SystolaError, printable

DEFAULT_FILE = Path("npu.toml")

npu = options.group("List the preset designs, show one, or start your own.")


@npu.command("list", cls=options.Command)
def list_presets(as_json: JsonOption = False) -> None:
    """List the presets."""
    from systola.config import NPUConfig, preset_names, preset_notes
    from systola.report.files.design import design_document
    from systola.report.terminal.design import design_list

    configs = [NPUConfig.load(name) for name in preset_names()]
    if as_json:
        documents = [design_document(config, preset_notes(config.name)) for config in configs]
        options.print_json({"presets": documents})
    else:
        options.show(design_list(configs))


@npu.command(cls=options.Command)
def show(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME_OR_FILE]", help="The same as --npu.")
    ] = None,
    npu: Annotated[str | None, options.option("--npu", "NAME_OR_FILE", "The design.")] = None,
    settings: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show a design's peak TOPS, ridge point, block diagram and area."""
    from systola.config import preset_notes
    from systola.report.files.design import design_document
    from systola.report.terminal.design import design_page

    if name is not None and npu not in (name, None):
        raise SystolaError(f"{name} and --npu {npu} are two designs; give one")
    source = next(x for x in (name, npu, DEFAULT_NPU) if x is not None)
    config, notes = options.load_config(source, settings), preset_notes(source)
    if config.notes:
        notes["Notes"] = "\n".join(config.notes)
    if as_json:
        options.print_json(design_document(config, notes))
    else:
        options.show(design_page(config, notes, settings or ()))


@npu.command(cls=options.Command)
def new(
    file: Annotated[
        Path, typer.Argument(metavar="[FILE]", help="The file to write.")
    ] = DEFAULT_FILE,
    npu: NpuOption = DEFAULT_NPU,
    settings: SetOption = None,
    force: ForceOption = False,
) -> None:
    """Write a design file to edit, starting from --npu and --set."""
    from systola.config.template import as_toml
    from systola.outputs import check_place

    config = options.load_config(npu, settings)
    path = file.with_suffix(".toml") if file.name.strip(".") and not file.suffix else file
    check_place("npu new", path, (".toml",), [config.technology.node])
    notes = [f"Note: {note}" for note in config.notes]
    comments = "".join(f"# {line}\n" for note in notes for line in textwrap.wrap(note, 98))
    outputs = options.outputs_for([], [config], force=force)
    outputs.write({path: comments + as_toml(config, path.parent)})
    for note in notes:
        typer.echo(note)
    typer.echo(printable(f"Wrote {path}. Edit it, then: systola npu show {shlex.quote(str(path))}"))
