"""The `systola` command.

Only the module of the command that is asked for is loaded. It imports only typer at its top, so
that `--help` and a typo answer at once.
"""

import io
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from systola.cli.options import Command
from systola.cli.progress import spinner_in_silence
from systola.errors import CheckFailedError, SystolaError, printable

CHECK_FAILED = 1
BAD_INPUT = 2

COMMANDS = (
    *("run", "inspect", "explain", "compare", "sweep", "compile"),
    *("trace", "roofline", "dataflows", "probe", "validate", "npu", "rtl"),
)
"""Each has a module of its name, which holds a function or a group of that name."""


def application(names: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback(invoke_without_command=True)(overview)
    for name in names:
        command = getattr(import_module(f"systola.cli.{name}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(cls=Command)(command)
    return app


def overview(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Cycles, energy, area and the bottleneck of a network on a systolic array.

    Start with: systola run resnet50
    """
    if version:
        from importlib import metadata

        typer.echo(f"systola {metadata.version('systola')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())
    context.with_resource(spinner_in_silence())


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status. Typer keeps Ctrl-C and a closed pipe quiet."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A stream that lacks × or µ still gets a report.
    words = list(sys.argv[1:] if arguments is None else arguments)
    app = application([name for name in words[:1] if name in COMMANDS] or COMMANDS)
    try:
        return app(words, prog_name="systola", standalone_mode=False) or 0
    except SystolaError as error:
        status, message = BAD_INPUT, str(error)
    except CheckFailedError as error:
        status, message = CHECK_FAILED, f"check failed: {error}"
    except MemoryError:
        status = BAD_INPUT
        message = "this computer ran out of memory; use a smaller input, or the analytical level"
    except OSError as error:  # such as a full disk under a redirected stdout
        status, message = BAD_INPUT, f"{error.filename or 'writing'}: {error.strerror or error}"
    except typer.TyperException as error:
        status, message = BAD_INPUT, usage_message(error)
    lines = (printable(line) for line in message.split("\n"))
    sys.stderr.write("systola: " + "\n".join(lines) + "\n")
    return status


def usage_message(error: typer.TyperException) -> str:
    context = getattr(error, "ctx", None)
    command = context.command_path if context else "systola"
    return f"{error.format_message().rstrip('.')}; see `{command} --help`"
