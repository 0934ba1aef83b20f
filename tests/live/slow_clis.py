"""Which live tests are left to `.ci/run --full`, so that `.ci/run` stays under 30 minutes."""

import re

SLOW_CLIS = {"codebuddy", "copilot", "gemini", "kimi", "opencode", "qwen"}
"""Each launch of these costs seconds of CPU. The others are native programs."""


def is_extended(item):
    """Whether it is for a slow CLI, as its id says, and is not marked `every_cli`."""
    is_slow = SLOW_CLIS & set(re.findall("[a-z]+", item.nodeid))
    return bool(is_slow) and not item.get_closest_marker("every_cli")
