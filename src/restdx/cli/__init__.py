"""The command line: parse, call, show. Each command imports what it needs, so that `--help` is quick."""

import atexit
import gc
import signal
import sys
from typing import Annotated

import typer

from restdx._version import __version__
from restdx.cli import data, models, sites, studies
from restdx.cli.options import with_groups
from restdx.cli.strict import StrictCommand
from restdx.errors import InputError

app = typer.Typer(
    no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)  # fmt: skip


def _show_version(asked: bool) -> None:
    if asked:
        print(f"restdx {__version__}")
        raise typer.Exit


@app.callback()
def _restdx(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Leak-free classification of depression from resting-state fMRI. For research, not for diagnosis."""


for command in (
    *(
        studies.demo,
        data.simulate,
        data.inspect,
        studies.evaluate,
        studies.compare,
        studies.norms,
        data.export,
        studies.report,
    ),
    *(models.train, models.adapt, models.predict, models.explain, models.serve, data.extract, studies.reproduce),
    *(sites.validate, sites.share, sites.combine, models.models),
):
    app.command(cls=StrictCommand)(with_groups(command))
app.add_typer(data.fetch, name="fetch")


def main() -> None:
    """Run the command line. Bad input exits with 2, and a failure of the disk with 1."""
    # A job scheduler's SIGTERM then cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Otherwise Python ends by searching all the libraries' objects for garbage: a quarter of a short command's time.
    atexit.register(gc.freeze)
    # It would also search them again and again while they are imported.
    gc.set_threshold(100_000)
    try:
        app(prog_name="restdx")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"Error: {error}. Mend that, and repeat the command.", file=sys.stderr)
        sys.exit(1)
