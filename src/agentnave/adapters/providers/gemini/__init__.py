"""Gemini CLI."""

from agentnave.adapters.providers.descriptor import Descriptor

PROVIDER = Descriptor(
    driver="driver:GeminiDriver",
    suggested_options={"model": "auto"},
)
