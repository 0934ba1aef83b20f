"""A real host as the manager: a test chooses each call, and the host makes it, in one turn."""

import json
import queue
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

from tests.live.test_hosts import execute
from tests.rig.conversation import Answer, UserText
from tests.rig.cued_model import CuedModel
from tests.rig.housekeeping import is_housekeeping
from tests.rig.script import perform
from tests.support.server import PATIENCE

_REQUEST = "Do the jobs of the day."
_IDLE = "no step is left"


class ManagerModel(CuedModel):
    """Holds the host's request until the test has chosen the next call."""

    def __init__(self, host):
        super().__init__()
        self._host, self._steps = host, []
        self.replies = []
        self._chosen, self._heard = queue.Queue(), queue.Queue()

    @contextmanager
    def turn(self, box, command):
        """Gives `call(tool, **arguments)`, which returns the reply as the host's model got it."""
        with ThreadPoolExecutor() as pool:
            host = pool.submit(execute, box, ["sh", "-c", command], stdin=_REQUEST)
            host.add_done_callback(lambda _: self._heard.put("the host has ended"))
            try:
                self._heard.get(timeout=PATIENCE)
                yield self._call
            finally:
                self._chosen.put("SAY:All done.")
                host.result()

    def reply_to(self, request):
        if request.cli != self._host or is_housekeeping(request):
            return super().reply_to(request)
        while (reply := perform(self._with_steps(request), self)) == Answer(_IDLE):
            self._heard.put("".join(request.tool_outputs[-1:]))
            self._steps.append(self._chosen.get(timeout=PATIENCE))
        return reply

    def _with_steps(self, request):
        script = UserText("\n".join([*self._steps, f"SAY:{_IDLE}"]))
        outputs = [entry for entry in request.history if not isinstance(entry, UserText)]
        return replace(request, history=(script, *outputs))

    def _call(self, tool, **arguments):
        self._chosen.put(f"MCP:{tool}:{json.dumps(arguments)}")
        text = self._heard.get(timeout=PATIENCE)
        self.replies.append(text)
        print(f"> {tool}\n< {text}")  # shown with a failure
        # A host may put words of its own around the reply.
        reply, _ = json.JSONDecoder().raw_decode(text, text.index("{"))
        return reply.get("structuredContent", reply)
