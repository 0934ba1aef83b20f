"""The real server, with the stand-in as its only CLI."""

from tests.support.server import HANDSHAKE, Server
from tests.support.standin import standin_env


class StandinServer(Server):
    """Starts `claude`, which is the stand-in, in `work` unless told otherwise."""

    def __init__(self, folder, *flags, env=None, era=HANDSHAKE, client="tests", **settings):
        self.work = folder / "work"
        self.work.mkdir(exist_ok=True)
        super().__init__(
            {**standin_env(folder, **settings), **(env or {})}, *flags, era=era, client=client
        )

    def task(self, prompt="pass", **more):
        return {"provider": "claude", "prompt": prompt, "cwd": str(self.work), **more}

    def begin(self, prompt="pass", **more):
        return self.start(**self.task(prompt, **more))

    def finish(self, prompt="pass", **more):
        return self.result(self.begin(prompt, **more))
