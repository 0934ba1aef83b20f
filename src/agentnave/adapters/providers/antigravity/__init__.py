"""The Antigravity CLI."""

from agentnave.adapters.providers.descriptor import Descriptor

PROVIDER = Descriptor(
    driver="driver:AntigravityDriver",
    executable="agy",
    tui="tui:AntigravityTui",
    # From its documentation, since the CLI could not be run.
    suggested_options={"model": "gemini-3.8-flash", "effort": "high"},
)
