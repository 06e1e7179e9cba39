"""The ``chisift`` command. Each command imports the engines only once it runs."""

import gc
import glob
import io
import os
import signal
import sys
from importlib import import_module
from itertools import islice
from typing import NoReturn

import click

from chisift import __version__
from chisift.atomic import TERMINATIONS
from chisift.cli import messages

_MISTAKE, _INTERRUPTED, _CLOSED_PIPE = 2, 130, 141
#: Each is defined under its own name, in the module of that name.
COMMANDS = ("rank", "select", "pairs", "compare", "count", "methods", "compile")


class _Commands(click.Group):
    """Imports only the command that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _command(cmd_name)


def _command(name: str) -> click.Command | None:
    return getattr(import_module(f"chisift.cli.{name}"), name) if name in COMMANDS else None


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="chisift")
def chisift() -> None:
    """Find the words, features or columns that tell classes apart.

    \b
    Examples:
      chisift rank reviews.csv --text review --label stars
      chisift rank posts/
      chisift select reviews.csv -k 1000 --output reduced.npz
      chisift pairs customers.csv --label churn
      chisift compare reviews.csv --report comparison.html
    """


def main() -> NoReturn:
    """Run the command in ``sys.argv``, and exit."""
    gc.set_threshold(300_000)  # more objects than the imports make, which leave little garbage
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # or its idle threads spin for 0.1 s
    for number in TERMINATIONS:
        if signal.getsignal(number) == signal.SIG_DFL:  # nohup has SIGHUP ignored
            # An exception, unlike the default action, lets temporary files be removed.
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    if isinstance(raw := getattr(sys.stdout, "buffer", None), io.RawIOBase):
        # Under PYTHONUNBUFFERED, Python drops the rest of a short write. A buffer does not.
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), sys.stdout.encoding)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if _needs_no_pandas(sys.argv[1:]):
        _keep_arrow_from_pandas()
    status = run(_expanded(sys.argv[1:]) if os.name == "nt" else sys.argv[1:])
    if status:  # what a closed pipe or a full disk refused would be tried again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    gc.freeze()  # spares the interpreter a last search through them all
    sys.exit(status)


def run(arguments: list[str]) -> int:
    """Run a command and return its exit status."""
    with messages.collecting(arguments):
        try:
            with chisift.make_context("chisift", arguments[:] or ["--help"]) as context:
                chisift.invoke(context)
            sys.stdout.flush()
        except click.exceptions.Exit as early:
            return early.exit_code
        except KeyboardInterrupt:
            return _INTERRUPTED
        except BrokenPipeError:
            return _CLOSED_PIPE
        except click.UsageError as error:
            command = error.ctx.command_path if error.ctx else "chisift"
            messages.error(f"{error.format_message()} See {command} --help.")
            return _MISTAKE
        except (ValueError, OSError, MemoryError, ModuleNotFoundError) as error:
            messages.error(error)
            return _MISTAKE
    return 0


def _needs_no_pandas(arguments: list[str]) -> bool:
    """Return whether a command reads data, and without scikit-learn or Dask, which use pandas."""
    words = {argument.partition("=")[0] for argument in arguments}
    others = {"-h", "--help", "--scheduler"}
    return len(arguments) > 1 and arguments[0] != "compare" and words.isdisjoint(others)


def _keep_arrow_from_pandas() -> None:
    """Save a third of a short run, which Arrow would spend importing pandas if it is installed.

    Arrow looks for pandas when it first converts a Python value, and remembers the answer. Later,
    pandas can be imported as usual, and Arrow looks again if it is asked for a data frame.
    """
    import pyarrow as pa

    class NoPandas:
        def find_spec(self, fullname: str, path: object, target: object = None) -> None:
            if fullname == "pandas":
                raise ModuleNotFoundError(fullname)

    sys.meta_path.insert(0, finder := NoPandas())
    try:
        pa.array([0])
    finally:
        sys.meta_path.remove(finder)


def _expanded(arguments: list[str]) -> list[str]:
    """Put the files that match in place of each pattern, which Windows' shells leave to us.

    Options and their values stay as they are: ``--lookup "refund*"`` names no file.
    """
    command = _command(arguments[0]) if arguments else None
    options = [each for each in command.params if isinstance(each, click.Option)] if command else []
    take_values = {name for option in options if not option.is_flag for name in option.opts}
    expanded, rest = arguments[:1], iter(arguments[1:])
    for argument in rest:
        if argument in take_values:
            expanded += [argument, *islice(rest, 1)]
        else:
            expanded += _matches(argument) or [argument]
    return expanded


def _matches(argument: str) -> list[str]:
    is_pattern = not {"*", "?"}.isdisjoint(argument) and not argument.startswith("-")
    return sorted(glob.glob(argument)) if is_pattern else []  # noqa: PTH207
