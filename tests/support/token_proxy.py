"""A loopback proxy that adds the HTTP server's token, for a client that cannot send one."""

import http.client
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.http_server import TOKEN

_OF_ONE_HOP = ("connection", "transfer-encoding")


@contextmanager
def with_token(server):
    """Gives the proxy's URL. Every other header passes as it is, `Host` and `Origin` included."""

    class Relay(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with closing(http.client.HTTPConnection(server.address, server.port)) as onward:
                onward.putrequest(self.command, self.path, True, True)
                for name, value in [*self.headers.items(), ("Authorization", f"Bearer {TOKEN}")]:
                    onward.putheader(name, value)
                onward.endheaders(body)
                # Either side may hang up on a stream.
                with suppress(OSError, http.client.IncompleteRead):
                    self.pass_back(onward.getresponse())

        def pass_back(self, response):
            self.send_response_only(response.status)
            for name, value in response.getheaders():
                if name.lower() not in _OF_ONE_HOP:
                    self.send_header(name, value)
            self.end_headers()
            while chunk := response.read1():
                self.wfile.write(chunk)

        do_GET = do_POST = do_DELETE = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}/mcp"
        finally:
            proxy.shutdown()
