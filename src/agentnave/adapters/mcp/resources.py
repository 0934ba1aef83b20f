"""Each run's events and output as MCP resources, in the same pages as `read_agent`."""

import re

from mcp import types

from agentnave.adapters.mcp.callers import Context
from agentnave.adapters.mcp.core.read_agent import PAGE_FRAME_CHARS
from agentnave.adapters.mcp.errors import MissingResource
from agentnave.application.services import Services
from agentnave.domain.errors import UnknownInvocation
from agentnave.domain.views import View

_VIEWS = (View.EVENTS, View.OUTPUT)
_ROOT = "agentnave://invocations"
_URI = re.compile(rf"{_ROOT}/([^/]+)/({'|'.join(_VIEWS)})(?:\?cursor=(.*))?")
_RUNS_PER_PAGE = 25


class Resources:
    """The handlers of the three `resources/` methods."""

    def __init__(self, services: Services, room: int) -> None:
        self._services = services
        self._room = room

    async def templates(
        self, _: Context, __: types.PaginatedRequestParams | None
    ) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(
            resource_templates=[
                types.ResourceTemplate(
                    name=view,
                    uri_template=f"{_ROOT}/{{invocation_id}}/{view}{{?cursor}}",
                    description=f"A run's {view}. _meta.next_cursor leads to the next page.",
                    mime_type="text/plain",
                )
                for view in _VIEWS
            ]
        )

    async def list(
        self, _: Context, params: types.PaginatedRequestParams | None
    ) -> types.ListResourcesResult:
        listing = await self._services.lister.list(
            finished=None, limit=_RUNS_PER_PAGE, cursor=params and params.cursor
        )
        return types.ListResourcesResult(
            resources=[
                types.Resource(
                    uri=f"{_ROOT}/{row.run.id}/{view}",
                    name=f"{row.run.label or row.run.provider} {view}",
                    mime_type="text/plain",
                )
                for row in listing.rows
                for view in _VIEWS
            ],
            next_cursor=listing.next_cursor,
        )

    async def read(
        self, _: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        if (parts := _URI.fullmatch(params.uri)) is None:
            advice = f"There is no such resource. Use {_ROOT}/<invocation_id>/events or /output."
            raise MissingResource(advice, params.uri)
        try:
            page = await self._services.reader.read(
                parts[1], View(parts[2]), parts[3], self._room - PAGE_FRAME_CHARS
            )
        except UnknownInvocation as error:
            raise MissingResource(str(error), params.uri) from None
        content = types.TextResourceContents(
            uri=params.uri,
            text=page.text,
            mime_type="text/plain",
            _meta={"next_cursor": page.next_cursor},
        )
        return types.ReadResourceResult(contents=[content])
