"""A network between two loopback ports that a test can cut, or silently freeze."""

import socket
import threading
from contextlib import suppress


class Wire:
    def __init__(self, far_port):
        self._far_port = far_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self._is_frozen = False
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._sockets.append(self._listener)
        self.cut()
        for each in self._sockets:
            each.close()

    def cut(self):
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def freeze(self):
        """Nothing passes any more, not even the news that one side has closed."""
        self._is_frozen = True

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                far = socket.create_connection(("127.0.0.1", self._far_port))
                self._sockets += near, far
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, target):
        with suppress(OSError):
            while (data := source.recv(65536)) and not self._is_frozen:
                target.sendall(data)
            if not self._is_frozen:
                target.shutdown(socket.SHUT_WR)
