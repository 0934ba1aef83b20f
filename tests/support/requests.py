"""Requests from flat fields, named as in the fixtures: `options` are the provider options."""

from agentnave.domain.access import Access
from agentnave.domain.request import Request
from agentnave.domain.sandbox import Confinement


def make_request(provider, prompt, cwd, *, access="inherit", options=None, sandbox=False, **fields):
    """`sandbox` says whether AgentNave's sandbox works."""
    fields.setdefault("confinement", Confinement(has_sandbox=sandbox))
    return Request.from_arguments(
        provider=provider,
        prompt=prompt,
        cwd=cwd,
        access=Access(access),
        provider_options=options,
        **fields,
    )
