"""Requests that a CLI makes for itself: titles, routing, summaries.

They quote the user's prompt, so obeying it would use up a FLAKY or hang on a HANG.
"""

import json

from tests.rig.conversation import Answer, Request

_OWN_TOOLS = {"session_title"}
# These requests replay the whole conversation, tools included, and add one instruction.
_OWN_INSTRUCTIONS = ("ultra-short dashboard line", "[SUGGESTION MODE")
# So do Claude Code's and Grok's requests to compact. They need a long summary, in tags.
_COMPACTION = ("Do NOT call any tools", "produce your summary from the conversation text only")
_SUMMARY = f"<summary>{'The scripted session goes on. ' * 40}</summary>"
# One object that satisfies both gemini's model router and its check of who speaks next.
_GEMINI_VERDICT = {
    "reasoning": "scripted",
    "model_choice": "flash",
    "complexity_reasoning": "scripted",
    "complexity_score": 1,
    "next_speaker": "user",
}


def is_housekeeping(request: Request) -> bool:
    """A real turn that offers no tool at all is mistaken for housekeeping."""
    return set(request.tools) <= _OWN_TOOLS or _asks(request, *_OWN_INSTRUCTIONS, *_COMPACTION)


def neutral_answer(request: Request) -> Answer:
    if _asks(request, *_COMPACTION):
        return Answer(_SUMMARY)
    return Answer(json.dumps(_GEMINI_VERDICT) if request.cli == "gemini" else "Scripted session")


def _asks(request: Request, *marks: str) -> bool:
    latest = "".join(request.prompts[-1:])
    return any(mark in latest for mark in marks)
