"""Builds the environment of a connection command, such as `ssh`.

It gets only the variables that such commands need in order to connect. So an API key stays on this
machine, even with a command that exports its whole environment.
"""

from collections.abc import Collection, Mapping

from agentnave.adapters.posix.keeper import MARKER, environment

_NAMES = frozenset(
    {"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "KUBECONFIG"}
    | {"AWS_PROFILE", "AWS_REGION", "CLOUDSDK_CONFIG", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}
)
_PREFIXES = ("SSH_", "KRB5", "XDG_", "DOCKER_", "CONTAINER_", "SLURM_", "SRUN_")


def connection_environment(environ: Mapping[str, str], withheld: Collection[str]) -> dict[str, str]:
    kept = {
        name: value
        for name, value in environment.inherited(environ, withheld).items()
        if name.upper() in _NAMES or name.startswith(_PREFIXES)
    }
    if MARKER in environ:  # In a nested server, the command belongs to the outer run.
        kept[MARKER] = environ[MARKER]
    # Unless told otherwise, `srun` exports everything, this machine's PATH and HOME included.
    return {**kept, "SLURM_EXPORT_ENV": "NONE", "SRUN_EXPORT_ENV": "NONE"}
