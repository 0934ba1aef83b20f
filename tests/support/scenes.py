"""Hand-built lines for a driver, to stage what no real CLI can be made to do on demand."""

from agentnave.adapters.providers.registry import build_driver
from agentnave.application.ports.launcher import Directory
from tests.support.requests import make_request
from tests.support.transcripts import Playback, line_of

CWD = "/box/work"


class Scene(Playback):
    """A playback whose first turn has begun."""

    def __init__(self, provider, prompt="task", **request):
        super().__init__(provider, {"prompt": prompt, "cwd": CWD, **request})
        self.call("begin_turn", prompt, None)

    def hear(self, *messages):
        for message in messages:
            self.stdout(line_of(message))
        return self

    def verdict(self):
        result = self.result()
        return result["status"], result.get("error", {}).get("reason")


def check(provider, access="inherit", extra_args=(), **options):
    request = make_request(provider, "task", CWD, options=options, access=access)
    build_driver(provider, extra_args).check(request, Directory(CWD))
