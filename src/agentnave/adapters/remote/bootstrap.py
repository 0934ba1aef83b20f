"""Starting a keeper on a machine that has nothing of ours: fixed words, then source on stdin."""

import functools
from importlib import resources

from agentnave.adapters.posix import keeper

# `ssh` hands its words to a shell, which removes quotes; `srun` and `docker exec` do not. The
# code below reads the same either way. To Python alone it is a string, the statements and a
# comment; a shell leaves `0;`, the statements and `#`.
_CODE = "''''0''';import signal;signal.alarm(120);exec(input())#'"

# By way of `env`, which has a default PATH: under `srun` there may be none.
COMMAND = ("/usr/bin/env", "python3", "-I", "-S", "-X", "utf8", "-c", _CODE, keeper.TITLE)

_LOADER = """
import sys
if sys.version_info < (3, 8):
    sys.exit("AgentNave needs python3 to be 3.8 or later, not " + sys.version.split()[0] + ".")
from importlib.machinery import ModuleSpec

class Shipped:
    def find_spec(self, name, path=None, target=None):
        if name in SOURCES:
            return ModuleSpec(name, self, is_package=name == "keeper")

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        exec(compile(SOURCES[module.__name__], module.__name__, "exec"), vars(module))

sys.meta_path.insert(0, Shipped())
from keeper.far_side import main
"""


@functools.cache
def preamble(heartbeat: float, silence: float) -> bytes:
    """The one line that `COMMAND` reads. Nothing may follow it until the keeper has greeted."""
    sources = {
        f"keeper.{file.name[:-3]}".removesuffix(".__init__"): file.read_text("utf-8")
        for file in resources.files(keeper).iterdir()
        if file.name.endswith(".py")
    }
    program = f"SOURCES = {sources!a}{_LOADER}main({heartbeat!a}, {silence!a})"
    return f"exec({program!a})\n".encode()
