"""The list of commands, and the one place where a failure becomes a line and an exit code."""

import sys
from typing import Annotated

import typer

from longline.cli import serve
from longline.common.errors import StartupError
from longline.supervisor import report

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

for command in (serve.up, serve.entry, serve.logic, serve.redis):
    app.command()(command)


@app.callback(invoke_without_command=True)
def longline(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False
) -> None:
    """A long-connection gateway. Start with `longline up`."""
    if version:
        from importlib import metadata

        print(f"longline {metadata.version('longline')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def run() -> int:
    try:
        return app(prog_name="longline", standalone_mode=False) or 0
    except StartupError as error:
        if not report.send(str(error)):
            print(f"longline: {error}", file=sys.stderr)
        return 1
    except typer.TyperException as error:
        print(f"longline: {error.format_message()}", file=sys.stderr)
        return error.exit_code
