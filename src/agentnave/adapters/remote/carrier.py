"""The carrier's own environment.

It gets only what carriers need in order to connect, so that an API key cannot travel even with
one that exports all it has.
"""

from collections.abc import Collection, Mapping

from agentnave.adapters.posix.keeper import MARKER, environment

_NAMES = frozenset(
    {"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "KUBECONFIG"}
    | {"AWS_PROFILE", "AWS_REGION", "CLOUDSDK_CONFIG", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}
)
_PREFIXES = ("SSH_", "KRB5", "XDG_", "DOCKER_", "CONTAINER_", "SLURM_", "SRUN_")


def carrier_environment(environ: Mapping[str, str], withheld: Collection[str]) -> dict[str, str]:
    kept = {
        name: value
        for name, value in environment.inherited(environ, withheld).items()
        if name.upper() in _NAMES or name.startswith(_PREFIXES)
    }
    if MARKER in environ:  # A nested server's carrier is a part of the outer invocation.
        kept[MARKER] = environ[MARKER]
    # Unless told otherwise, `srun` exports everything, this machine's PATH and HOME included.
    return {**kept, "SLURM_EXPORT_ENV": "NONE", "SRUN_EXPORT_ENV": "NONE"}
