"""The list of commands, and the one place where a failure becomes a line and an exit status."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter

from boxgraft.cli.commands import (
    benchmark,
    cache,
    demo,
    detect,
    evaluate,
    export,
    forge,
    forget,
    info,
    learn,
    merge,
    rename,
    serve,
    suggest,
    train,
)
from boxgraft.cli.terminal import complain
from boxgraft.errors import BoxgraftError

app = App(
    name="boxgraft",
    help="Teach an object detector new classes from a few boxes.",
    default_parameter=Parameter(negative=(), json_list=False),
    print_error=False,
    exit_on_error=False,
    suppress_keyboard_interrupt=False,
    result_action="return_int_as_exit_code_else_zero",
)
_COMMANDS: list[Callable[..., int | None]] = [
    demo.demo,
    learn.learn,
    detect.detect,
    suggest.suggest,
    evaluate.evaluate,
    train.train,
    forge.forge,
    forget.forget,
    rename.rename,
    merge.merge,
    info.info,
    export.export,
    serve.serve,
    benchmark.benchmark,
    cache.cache,
]
for place, command in enumerate(_COMMANDS):
    app.command(command, sort_key=place)


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status."""
    try:
        return app(arguments)
    except CycloptsError as error:
        status, message = 2, " ".join(str(error).split())
    except BoxgraftError as error:
        status, message = 1, str(error)
    except BrokenPipeError:
        status, message = 141, "stopped, because the reader of the output has gone"
    except OSError as error:
        place = error.filename2 or error.filename
        status, message = 1, (f"{place}: " if place else "") + (error.strerror or str(error))
    except MemoryError:
        status, message = 1, "out of memory"
    except KeyboardInterrupt:
        status, message = 130, "interrupted"
    complain(message)
    return status


def main() -> NoReturn:
    """The `boxgraft` program."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = run(sys.argv[1:])
    with suppress(OSError):  # Or Python reports a failed write a second time as it exits.
        sys.stdout.close()
    sys.exit(status)
