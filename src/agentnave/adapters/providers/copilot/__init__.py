"""GitHub Copilot CLI."""

from agentnave.adapters.providers.descriptor import Descriptor

PROVIDER = Descriptor(driver="driver:CopilotDriver", sessions="driver:search_sessions")
