"""One provider's real CLI, its scripted model and a throw-away HOME, behind the real server."""

import itertools
import os
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

from agentnave.adapters.providers.registry import BUILT_IN, build_driver
from tests.live.traits import traits_of
from tests.rig import MODELS, Sandbox, ScriptedModel
from tests.rig.conversation import CACHED_TOKENS, OUTPUT_TOKENS, UNCACHED_TOKENS
from tests.support.server import PATIENCE, Server
from tests.support.waiting import eventually, is_alive

# Programs for the model to run. No CLI knows them, so none takes them for harmless.
_PROGRAMS = {
    "mark": 'echo marked > "$1"',
    "forbidden": 'echo ran > "$1"',
    "hold": 'echo $$ > "$1.pid"; until [ -e "$1.go" ]; do sleep 0.1; done',
    "detach": """
        setsid env -i PATH="$PATH" sh -c 'echo $$ > "$0.pid"; exec sleep 600' "$1" \\
            </dev/null >/dev/null 2>&1 &
        until [ -s "$1.pid" ]; do sleep 0.1; done
    """,
}
_serial = itertools.count(1)


def unique(stem):
    """A name that no other test has used for a file, a gate or a word to recall."""
    return f"{stem}-{next(_serial):03}"


def add_programs(box):
    for name, body in _PROGRAMS.items():
        (box.bin / name).write_text(f"#!/bin/sh\n{body}\n")
        (box.bin / name).chmod(0o755)


def server_environment(box, **settings):
    """Pins every executable, so that the server cannot find a CLI that the machine has."""
    pinned = {f"BIN_{provider.upper()}": box.bin / provider for provider in BUILT_IN}
    return box.env | {f"AGENTNAVE_{name}": value for name, value in (pinned | settings).items()}


def tokens_of(requests):
    return {
        "input_tokens": requests * UNCACHED_TOKENS,
        "cached_input_tokens": requests * CACHED_TOKENS,
        "output_tokens": requests * OUTPUT_TOKENS,
    }


def verdict(result):
    """The status and the reason, such as `("blocked", "not_signed_in")`."""
    return result["status"], (result["error"] or {}).get("reason")


def answer_of(result):
    assert result["status"] == "succeeded", result
    return result["output"]


class Lab(ExitStack):
    """`setup` goes to the rig's `Sandbox`. `server` allows full access; `serve` starts others."""

    def __init__(self, provider, **setup):
        super().__init__()
        self.provider = provider
        self.traits = traits_of(provider)
        self.profile = build_driver(provider).profile
        self.models = MODELS[provider]
        self.model = self.enter_context(ScriptedModel())
        self.box = self.enter_context(Sandbox(self.model.url, provider, **setup))
        self.work = self.box.work
        add_programs(self.box)
        if setup.get("permissive"):
            self.traits.loosen(self.box)
        self.first_config = self.config()

    @cached_property
    def server(self):
        return self.enter_context(self.serve(MAX_ACCESS="full"))

    def serve(self, **settings):
        return Server(server_environment(self.box, **settings), cwd=self.box.root)

    def serve_warm(self):
        """Its follow-ups cost no launch."""
        return self.serve(MAX_ACCESS="full", KEEP_WARM_SECONDS=300)

    def task(self, *steps, **arguments):
        """The arguments of `start_agent`, for a script of those steps."""
        prompt = "\n".join(steps)
        return {"provider": self.provider, "cwd": str(self.work), "prompt": prompt, **arguments}

    def run(self, *steps, **arguments):
        return self.server.run(**self.task(*steps, **arguments))

    def folder(self, stem):
        """A new Git repository beside `work`."""
        folder = self.box.root / unique(stem)
        folder.mkdir()
        for name in ("objects", "refs"):
            (folder / ".git" / name).mkdir(parents=True)
        (folder / ".git/HEAD").write_text("ref: refs/heads/main\n")
        return folder

    def config(self):
        """The user's config files, and any that a CLI made for the project."""
        paths = [self.box.home / name for name in self.traits.config_files]
        paths += self.work.glob(f".{self.provider}*/**/*")
        return {path: path.read_text() for path in paths if path.is_file()}

    def pid(self, name):
        """The id that `hold NAME` or `detach NAME` has written by now, or None."""
        with suppress(OSError, ValueError):
            return int((self.work / f"{name}.pid").read_text())
        return None

    def await_pid(self, name, server, invocation_id):
        server.snapshot(invocation_id, lambda _: self.pid(name))
        return self.pid(name)

    def release(self, name):
        (self.work / f"{name}.go").touch()

    def await_request(self, text):
        return self.model.wait_for(lambda request: times_heard(request, text), PATIENCE)

    def processes(self):
        """The ids of the live processes that work in `work`: the CLI and what it started."""
        found = set()
        for link in Path("/proc").glob("[0-9]*/cwd"):
            with suppress(OSError):
                if os.readlink(link) == str(self.work):
                    found.add(int(link.parent.name))
        return set(filter(is_alive, found))

    def await_no_processes(self):
        eventually(lambda: not self.processes())

    def assert_tokens(self, result, *turns):
        """`turns` holds the number of model requests in each turn of the invocation."""
        exact = tokens_of(sum(turns))
        counted = {name: n for name, n in result["provider_usage"].items() if name in exact}
        assert counted == (exact if all(map(self.traits.reports_tokens, turns)) else {})


def times_heard(request, text):
    return sum(prompt.count(text) for prompt in request.prompts)


def follow_up(server, invocation_id, *steps, **arguments):
    """Continue a finished invocation, and return the new one's id."""
    message = "\n".join(steps)
    reply = server.call("send_agent", invocation_id=invocation_id, message=message, **arguments)
    assert reply["delivery"] == "resumed", reply
    assert reply["invocation_id"] != invocation_id
    return reply["invocation_id"]


def answer_each(server, run, answer_for):
    """`answer_for(approval)` gives the arguments. Returns the approvals and the result."""
    asked = []
    while True:
        reply = server.call("wait_agent", invocation_id=run, wait_timeout_seconds=50)
        if reply["state"] == "finished":
            return asked, reply["result"]
        if approval := reply["snapshot"].get("approval"):
            asked.append(approval)
            request = {"invocation_id": run, "request_id": approval["request_id"]}
            server.call("answer_agent", **request, **answer_for(approval))


def decide(server, run, allow):
    """Answer each approval with `allow(detail)`. Returns the approvals and the result."""
    return answer_each(server, run, lambda approval: {"allow": allow(approval["detail"])})
