"""Starts the server. On stdio it answers first and imports the SDK meanwhile.

Whatever this module imports at its top delays the first reply.
"""

import gc
import os
import signal
from collections.abc import Mapping

from agentnave.adapters.mcp.early.replies import EarlyReplies
from agentnave.adapters.mcp.early.responder import answering_early
from agentnave.adapters.mcp.offer import Offer
from agentnave.adapters.mcp.transports.wire import Wire
from agentnave.adapters.posix.survey import survey
from agentnave.commands.signals import STOPPING, stopping_unless_nohup
from agentnave.settings import Settings


def start_serving(settings: Settings, environ: Mapping[str, str]) -> None:
    """Only for the server's own process, since it changes global state."""
    # Collecting garbage during the imports adds a tenth to start-up. `serve` turns it back on.
    gc.disable()
    offer = Offer(settings, survey(settings, environ))
    if settings.http and settings.http_token:
        _serve_http(offer, environ, settings.http, settings.http_token)
    else:
        _serve_stdio(offer, environ)


def _serve_stdio(offer: Offer, environ: Mapping[str, str]) -> None:
    journal = None
    if (state_dir := offer.settings.state_dir) is not None:
        from agentnave.adapters.stores.sqlite.opening import open_journal

        # A journal that cannot be used is a bad setting, which must come before any reply.
        journal = open_journal(state_dir)

    def stop(*_: object) -> None:
        """To its host this is a running server, which a signal ends quietly. It has no runs yet."""
        if journal:
            journal.close()
        os._exit(0)

    # `serve` replaces these handlers before it starts anything.
    for number in STOPPING:
        signal.signal(number, stop)
    wire = Wire()
    with answering_early(wire, EarlyReplies(offer)):
        _speed_up_pydantic()
        from agentnave.commands.serve import container_for, on_stdio, serve

        container = container_for(offer.settings, environ, journal)
    serve(container, offer, on_stdio(wire), STOPPING)


def _serve_http(
    offer: Offer, environ: Mapping[str, str], address: tuple[str, int], token: str
) -> None:
    _speed_up_pydantic()
    from agentnave.adapters.mcp.transports.http import HttpTransport
    from agentnave.commands.serve import container_for, serve

    transport = HttpTransport(*address, token).serve
    serve(container_for(offer.settings, environ), offer, transport, stopping_unless_nohup())


def _speed_up_pydantic() -> None:
    # Pydantic would search every installed package for plugins. The CLIs get the environment as it
    # was before this.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    from pydantic import BaseModel

    # The SDK declares hundreds of models, of which a server uses a few.
    BaseModel.model_config["defer_build"] = True
