"""Running one of this package's modules as a program of its own."""

import sys
from pathlib import Path


def python_command(module: str, *arguments: str) -> list[str]:
    """The command that calls `main(*arguments)`. The directory that it runs in supplies no code."""
    code = (
        f"import sys; sys.path.append({str(Path(__file__).parents[3])!a}); "
        f"from {module} import main; main(*{arguments!a})"
    )
    return [sys.executable, "-I", "-X", "utf8", "-c", code]
