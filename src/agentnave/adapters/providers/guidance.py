"""The model and effort that the instructions suggest. The server never applies them.

Checked on CHECKED_ON against what each pinned CLI lists; antigravity's is from its documentation.
An alias is preferred where there is one, since it follows the vendor's releases.
"""

CHECKED_ON = "2026-12-25"

SUGGESTED_OPTIONS: dict[str, dict[str, str]] = {
    "antigravity": {"model": "gemini-3.8-flash", "effort": "high"},
    "claude": {"model": "opus", "effort": "high"},
    "codebuddy": {"model": "default-model", "effort": "high"},
    "codex": {"model": "gpt-6.3-astra", "effort": "high"},
    "gemini": {"model": "auto"},
    "grok": {"model": "grok-4.6", "effort": "high"},
    # opencode has none: its models are those of the accounts that the user has connected.
}
