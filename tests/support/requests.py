"""Requests from flat fields, named as in the fixtures: `options` are the provider options."""

from agentnave.domain.access import Access
from agentnave.domain.request import Request


def make_request(provider, prompt, cwd, *, access="inherit", options=None, **fields):
    return Request.from_arguments(
        provider=provider,
        prompt=prompt,
        cwd=cwd,
        access=Access(access),
        provider_options=options,
        **fields,
    )
