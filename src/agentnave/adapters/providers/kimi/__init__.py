"""Kimi Code."""

from agentnave.adapters.providers.descriptor import Descriptor

PROVIDER = Descriptor(
    driver="driver:KimiDriver",
    sessions="driver:search_sessions",
    # No model is suggested: its models are the aliases in the user's configuration.
)
