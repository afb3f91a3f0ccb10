"""The `heartcards` command. Each command imports what it needs when it runs, to start quickly."""

import atexit
import gc
import io
import re
import signal
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from cds_service.cli.progress import printable
from cds_service.version import __version__
from cvd_models.errors import Unusable
from user_input.errors import BadInput, BadTable

# Each command, and the module that has a function or a group of that name.
_COMMANDS = {
    "demo": "serve",
    "serve": "serve",
    "assess": "assess",
    "population": "population",
    "compare": "compare",
    "mapping": "mapping",
    "codes": "codes",
    "trial": "trial",
    "cohort": "cohort",
    "townsend": "townsend",
    "setup": "setup",
    "templates": "site",
    "check": "site",
    "imitate": "site",
    "audit": "audit",
}
_EXTRAS = dict.fromkeys(("sklearn", "scipy", "matplotlib", "threadpoolctl", "tomli_w"), "studies")
_EXTRAS |= {"pyarrow": "parquet", "distributed": "cluster"}
_OBJECTS_BETWEEN_COLLECTIONS = 150_000  # more than starting a command makes
# Windows has no SIGHUP, and only Windows has SIGBREAK.
_STOP_SIGNALS = [
    getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)
]
_PASSWORD = re.compile(r"(://[^\s:/]*:)\S+(?=@)|(password=)\S+", re.IGNORECASE)


def application(names: Iterable[str] = _COMMANDS) -> typer.Typer:
    app = typer.Typer(
        help="Cardiovascular risk and treatment benefit from a FHIR record. "
        "Unofficial, not clinically reviewed, and not a registered medical device.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # they would print patient data
    )
    app.callback(invoke_without_command=True)(_version)
    for name in names:
        command = getattr(import_module(f"{__name__}.{_COMMANDS[name]}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command()(command)
    return app


def _version(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(f"heartcards {__version__}")
        raise typer.Exit


def _unwind_when_stopped() -> None:
    """By default these signals end the process on the spot, and its drafts stay on the disk."""

    def stop(number: int, _frame: object) -> None:
        for each in _STOP_SIGNALS:  # a second one must not cut the tidying short
            signal.signal(each, lambda *_: None)
        sys.exit(128 + number)

    for each in _STOP_SIGNALS:
        if signal.getsignal(each) == signal.SIG_DFL:  # under nohup, SIGHUP stays ignored
            signal.signal(each, stop)


def main() -> None:
    _unwind_when_stopped()
    # Imports and records make many objects and few cycles, and exit frees everything anyway.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        application(_COMMANDS.keys() & sys.argv[1:2] or _COMMANDS)()
    except ModuleNotFoundError as error:
        if not (extra := _EXTRAS.get((error.name or "").partition(".")[0])):
            raise
        sys.exit(f"heartcards: this command needs an extra: pip install 'heartcards[{extra}]'")
    except BadTable as error:
        sys.exit("heartcards: " + "\n".join(map(printable, error.lines())))
    except (BadInput, Unusable, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        message = (
            f"{error.filename}: {error.strerror}"
            if isinstance(error, OSError) and named
            else str(error)
        )
        # A message may quote an argument, such as a database's URL given in the wrong place.
        sys.exit("heartcards: " + printable(_PASSWORD.sub(r"\1\2***", message)))
