"""Builds the command line that runs one of this package's modules as a separate program."""

import sys
from pathlib import Path

from agentnave.adapters.posix.installation import RESTART_ADVICE


def python_command(module: str, *arguments: str) -> list[str]:
    """The command that calls `main(*arguments)`. It imports nothing from its working directory.

    The command may be run much later, as a terminal's hook is. If an upgrade has removed the module
    by then, it exits with code 1 and the advice to restart.
    """
    load = (
        f"try: from {module} import main\n"
        f"except ImportError as error: sys.exit(str(error) + '. ' + {RESTART_ADVICE!a})"
    )
    code = (
        f"import sys; sys.path.append({str(Path(__file__).parents[3])!a}); "
        f"exec({load!a}); main(*{arguments!a})"
    )
    return [sys.executable, "-I", "-X", "utf8", "-c", code]
