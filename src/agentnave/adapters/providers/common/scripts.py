"""The scripts that ship in a provider's folder, and that its CLI loads for one run."""

from functools import cache
from importlib.resources import files

from agentnave.application.ports.launcher import PrivateFile


@cache
def shipped_script(provider: str, name: str) -> PrivateFile:
    source = files(f"agentnave.adapters.providers.{provider}").joinpath(name)
    return PrivateFile(f"agentnave-{name}", source.read_text(encoding="utf-8"))
