"""JSON-RPC over JSON lines, as Codex's app server and the Agent Client Protocol speak it."""

from abc import abstractmethod
from collections.abc import Callable

from agentnave.adapters.providers.channels.json_lines import JsonLinesConversation
from agentnave.adapters.providers.common.wire import JsonObject, count_at, object_at, text_at
from agentnave.application.ports.launcher import LaunchSpec

METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602

Handler = Callable[[JsonObject], None]
RequestId = int | str


class JsonRpcConversation(JsonLinesConversation):
    def __init__(self, launch_spec: LaunchSpec) -> None:
        super().__init__(launch_spec)
        self._last_id = 0
        self._awaited: dict[int | None, tuple[Handler, Handler]] = {}

    @abstractmethod
    def on_notification(self, method: str, params: JsonObject) -> None: ...

    @abstractmethod
    def on_request(self, request_id: RequestId, method: str, params: JsonObject) -> None:
        """The CLI waits until this gets `respond` or `reject`, now or later."""

    def call(self, method: str, params: JsonObject, on_result: Handler, on_error: Handler) -> None:
        self._last_id += 1
        self._awaited[self._last_id] = (on_result, on_error)
        self.send({"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params})

    def notify(self, method: str, params: JsonObject) -> None:
        self.send({"jsonrpc": "2.0", "method": method, "params": params})

    def respond(self, request_id: RequestId, result: JsonObject) -> None:
        self.send({"jsonrpc": "2.0", "id": request_id, "result": result})

    def reject(self, request_id: RequestId) -> None:
        error = {"code": METHOD_NOT_FOUND, "message": "This client does not offer that method."}
        self.send({"jsonrpc": "2.0", "id": request_id, "error": error})

    def handle(self, message: JsonObject) -> None:
        # The CLI numbers its own requests, so only the method tells a request from a reply.
        if method := text_at(message, "method"):
            request_id = message.get("id")
            if isinstance(request_id, int | str):
                self.on_request(request_id, method, object_at(message, "params"))
            else:
                self.on_notification(method, object_at(message, "params"))
        elif handlers := self._awaited.pop(count_at(message, "id"), None):
            on_result, on_error = handlers
            if message.get("error") is None:
                on_result(object_at(message, "result"))
            else:
                on_error(object_at(message, "error"))
