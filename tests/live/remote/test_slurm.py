"""Runs placed through `srun` on a one-node Slurm. Opt in with RIG_SLURM=1.

It needs root, Debian's `slurm-wlm` and `iproute2`, and the rig's namespace, since Slurm
listens on every interface.
"""

import os
import socket
import subprocess
from contextlib import ExitStack

import pytest

from agentnave.adapters.remote.launcher import RemoteLauncher
from tests.contract.launcher_suite import MachineContract
from tests.live.remote.sshd import free_port
from tests.rig import require_isolation
from tests.support.launching import Site, first_line, living, through, until
from tests.support.waiting import eventually

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.skipif(not os.environ.get("RIG_SLURM"), reason="opt in with RIG_SLURM=1"),
]
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"

CONFIG = """
ClusterName=rig
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=8
PartitionName=main Nodes=node Default=YES State=UP
"""


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    """The environment in which Slurm's commands reach this cluster."""
    require_isolation()
    # Slurm resolves no IPv4 address on a machine whose only one is 127.0.0.1.
    subprocess.run(["ip", "address", "replace", "127.0.0.2/8", "dev", "lo"], check=True)
    folder = tmp_path_factory.mktemp("slurm")
    host = socket.gethostname().partition(".")[0]
    ports = {"controller_port": free_port(), "node_port": free_port()}
    (folder / "slurm.conf").write_text(CONFIG.format(host=host, folder=folder, **ports))
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)
    env = {"PATH": PATH, "SLURM_CONF": str(folder / "slurm.conf")}

    with ExitStack() as stack:

        def daemon(*command):
            log = stack.enter_context((folder / f"{command[0]}.out").open("w"))
            process = stack.enter_context(
                subprocess.Popen(command, env=env, stdout=log, stderr=log)
            )
            stack.callback(process.terminate)

        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        daemon("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        eventually((folder / "munge.socket").exists)
        daemon("slurmctld", "-D")
        daemon("slurmd", "-D", "-N", "node")
        eventually(lambda: ask(env, "sinfo", "-h", "-o", "%t") == "idle")
        yield env
        eventually(lambda: not ask(env, "squeue", "-h"))


def ask(env, *command):
    return subprocess.run(command, env=env, capture_output=True, text=True).stdout.strip()


class TestOverSrun(MachineContract):
    @pytest.fixture
    async def site(self, slurm, tmp_path):
        command = ("/usr/bin/env", f"SLURM_CONF={slurm['SLURM_CONF']}", "srun")
        async with Site(tmp_path, through(*command)) as site:
            yield site


async def test_plain_srun_exports_nothing_and_a_cancelled_job_is_a_lost_run(slurm, tmp_path):
    def build(environ, **rules):
        return RemoteLauncher(name="cluster", prefix=["srun"], environ=environ | slurm, **rules)

    async with Site(tmp_path, build) as site:
        launcher = site.launcher({"ANTHROPIC_API_KEY": "local", "SSH_AUTH_SOCK": "local"})
        env = (await first_line(await site.start("describe", launcher=launcher)))["env"]
        assert not {"local", str(site.home), PATH} & set(env.values())
        assert env["HOME"] and env["SLURM_JOB_ID"]

        process = await site.start("family", launcher=launcher)
        pids = await first_line(process)
        ask(slurm, "scancel", "--partition=main")

        assert await process.read() is None
        ended = await process.stop()
        assert ended.lost or ended.signal
        await until(lambda: not living(pids))
