"""The agent's end of an ACP conversation, played by hand for what no real CLI can be made to do."""

from agentnave.adapters.providers.registry import build_driver
from tests.support.requests import make_request
from tests.support.transcripts import Playback

CWD, SESSION = "/box/work", "ours"
GUEST = {"guest": ("guest-agent", "--stdio")}
OPTIONS = [
    {"optionId": kind, "kind": kind}
    for kind in ("allow_always", "allow_once", "reject_always", "reject_once")
]
_USUAL_REPLIES = {
    "initialize": {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}},
    "session/new": {"sessionId": SESSION},
    "_x.ai/session/info": {"result": {"agentName": "agentnave"}},
}


def request_for(provider, access="inherit", **fields):
    return make_request(provider, "task", CWD, access=access, **fields)


class Peer(Playback):
    """It has been given its first turn. `guest` stands for an operator's agent."""

    def __init__(self, provider="guest", prompt="task", auth_method=None, **fields):
        driver = build_driver(provider, acp_agents=GUEST, auth_method=auth_method)
        super().__init__(provider, {"prompt": prompt, "cwd": CWD, **fields}, driver)
        self._replied = set()
        self.call("begin_turn", prompt)

    def waiting(self):
        """The driver's calls that have no reply yet."""
        calls = (sent for sent in self.sent if "method" in sent and "id" in sent)
        return [call for call in calls if call["id"] not in self._replied]

    def params_of(self, method):
        return [sent["params"] for sent in self.sent if sent.get("method") == method]

    def shake_hands(self, replies=None, until="session/prompt"):
        replies = _USUAL_REPLIES | (replies or {})
        while self.waiting() and (method := self.waiting()[0]["method"]) != until:
            self.reply(method, replies.get(method, {}))
        return self

    def reply(self, method, result=None, error=None):
        call = next(call for call in self.waiting() if call["method"] == method)
        self._replied.add(call["id"])
        self._print({"id": call["id"], **({"error": error} if error else {"result": result or {}})})

    def end(self, stop_reason="end_turn", **more):
        self.reply("session/prompt", {"stopReason": stop_reason, **more})

    def notify(self, method, **params):
        self._print({"method": method, "params": {"sessionId": SESSION, **params}})

    def update(self, kind, /, session=SESSION, **fields):
        self.notify("session/update", sessionId=session, update={"sessionUpdate": kind, **fields})

    def say(self, text, **fields):
        self.update("agent_message_chunk", content={"type": "text", "text": text}, **fields)

    def ask(self, method, **params):
        """The driver's reply, or None while it holds one back."""
        before = len(self.sent)
        self._print({"id": "asked", "method": method, "params": {"sessionId": SESSION, **params}})
        return next(iter(self.sent[before:]), None)

    def ask_permission(self, options=OPTIONS, meta=None, **tool_call):
        """The chosen option, `cancelled`, or None while the driver holds its reply back."""
        call = {"toolCallId": "call", **tool_call}
        reply = self.ask("session/request_permission", toolCall=call, options=options, _meta=meta)
        return reply and choice_in(reply)

    def reported(self, event_type):
        return [event for event in self.events if isinstance(event, event_type)]

    def usage(self):
        return self.progress.usage.known()

    def verdict(self):
        result = self.result()
        return result["status"], result.get("error", {}).get("reason")

    def _print(self, message):
        self.play([{"stdout": {"jsonrpc": "2.0", **message}}])


def choice_in(reply):
    outcome = reply["result"]["outcome"]
    return outcome.get("optionId", outcome["outcome"])
