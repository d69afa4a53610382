"""The command line: arguments, messages and exit statuses, with no detection logic of its own.

Commands import numpy and torch only when they run, so that `--help` and a mistyped flag are answered at once.
"""

from boxgraft.cli.app import main, run

__all__ = ["main", "run"]
