"""The live rig: pinned real CLIs, run against a scripted model with no network.

    with ScriptedModel() as model, Sandbox(model.url, "claude") as box:
        subprocess.run([executable("claude"), "-p", "SAY:hi"], cwd=box.work, env=box.env)

`python -m tests.rig` installs the CLIs and enters the namespace. `script` lists the directives.
"""

from tests.rig.clis import PINS, PROVIDERS, executable, pin_of
from tests.rig.configs import MODELS
from tests.rig.conversation import Request
from tests.rig.homes import Sandbox
from tests.rig.isolation import require_isolation
from tests.rig.model import ScriptedModel

__all__ = [
    "MODELS",
    "PINS",
    "PROVIDERS",
    "Request",
    "Sandbox",
    "ScriptedModel",
    "executable",
    "pin_of",
    "require_isolation",
]
