"""Claude Code."""

from agentnave.adapters.providers.descriptor import Descriptor

PROVIDER = Descriptor(
    driver="driver:ClaudeDriver",
    tui="tui:ClaudeTui",
    suggested_options={"model": "opus", "effort": "high"},
)
