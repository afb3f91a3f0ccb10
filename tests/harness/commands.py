"""The `heartcards` command in this process, which saves loading its libraries again.

The manual's examples start each command as a process. So must a test of signals, of what is
imported, or of a file that changes under the same settings.
"""

import gc
import io
import signal
import sys
import warnings
from contextlib import redirect_stderr, redirect_stdout
from subprocess import CompletedProcess
from unittest.mock import patch

from cds_service.cli import main


def heartcards(*arguments):
    """What `subprocess.run` would give, except that an uncaught exception fails the test."""
    words, output, errors = ["heartcards", *map(str, arguments)], io.StringIO(), io.StringIO()
    with (
        patch.object(sys, "argv", words),
        patch.object(signal, "signal"),
        patch.object(gc, "set_threshold"),
        redirect_stdout(output),
        redirect_stderr(errors),
        warnings.catch_warnings(record=True) as warned,
    ):
        warnings.simplefilter("ignore", ResourceWarning)  # about other tests' garbage
        status = _exit_status()
    shown = "".join(
        warnings.formatwarning(each.message, each.category, each.filename, each.lineno)
        for each in warned
    )
    return CompletedProcess(words, status, output.getvalue(), shown + errors.getvalue())


def printed(*arguments):
    """The output of a command, which must succeed."""
    done = heartcards(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def said(*arguments, fails=False):
    """Both streams of a command, which must end as expected and give no library's warning."""
    done = heartcards(*arguments)
    assert bool(done.returncode) == fails, done.stderr
    assert "Traceback" not in done.stderr
    assert "Warning" not in done.stderr
    return done.stdout + done.stderr


def _exit_status():
    try:
        main()
    except SystemExit as end:
        if not isinstance(end.code, str):
            return end.code or 0
        print(end.code, file=sys.stderr)
        return 1
    return 0
