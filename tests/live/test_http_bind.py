"""A bind to every address, which is safe to try only where loopback is all there is."""

import socket

import pytest

from tests.rig import require_isolation
from tests.support.http_server import HttpClient, HttpServer
from tests.support.server import HANDSHAKE, STATELESS
from tests.support.standin import standin_env


@pytest.mark.usefixtures("pinned_clis")
def test_host_origin_and_token_are_checked_on_a_bind_to_every_address(tmp_path):
    require_isolation()
    cases = [
        ({}, 200),
        ({"Host": socket.gethostname()}, 200),
        ({"Host": "127.0.0.8"}, 421),
        ({"Host": "0.0.0.0"}, 421),
        ({"Host": "foreign.invalid"}, 421),
        ({"Origin": "http://foreign.invalid"}, 403),
        ({"Authorization": None}, 401),
    ]
    with HttpServer(standin_env(tmp_path), "0.0.0.0:0") as server:
        assert "nothing on it is encrypted" in server.log
        for era in (HANDSHAKE, STATELESS):
            for headers, status in cases:
                client = HttpClient(server, era, headers, via="127.0.0.7", greet=False)
                assert client.status_of_greeting() == status, (era, headers)
