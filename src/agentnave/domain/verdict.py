"""The one reducer from a run's events and its exit to its result.

Exit codes mislead in every CLI, so they count only when the CLI left in mid-turn. The model's own
words never count.
"""

import math
from dataclasses import dataclass, field, replace

from agentnave.domain import limits
from agentnave.domain.access import Access
from agentnave.domain.failure import Exit, Failure, Reason
from agentnave.domain.hints import hint_for
from agentnave.domain.invocation import Invocation
from agentnave.domain.lifecycle import Ending
from agentnave.domain.redaction import MASK
from agentnave.domain.result import Error, ErrorCode, Result, Status
from agentnave.domain.text import clip_to_bytes, one_line

_MESSAGE_CHARS = 512
_DETAILS_CHARS = 1500
_NEEDS_A_PERSON = {Reason.NOT_SIGNED_IN, Reason.PERMISSION_DENIED, Reason.REFUSED}
# A CLI that catches one of these, or a wrapper around one that died of it, exits with 128 + n.
_SIGNAL_EXITS = {129: "SIGHUP", 130: "SIGINT", 134: "SIGABRT", 137: "SIGKILL", 143: "SIGTERM"}


@dataclass(frozen=True, slots=True)
class RunOutcome:
    """What was learnt once the run had ended."""

    seconds: float = 0
    wall_time: float = 0
    exit: Exit = field(default_factory=Exit)
    stderr: str = ""
    structured_json: str | None = None
    schema_mismatch: str | None = None
    changed_files: tuple[str, ...] | None = None
    transcript_path: str | None = None


def decide(invocation: Invocation, outcome: RunOutcome) -> Result:
    """The run's result, with secrets masked and every text within its limit."""
    whole = _whole_result(invocation, outcome)
    masked = invocation.redactor.mask(whole)
    if _answers_in(masked) != _answers_in(whole):
        masked = masked.with_warning(f"A secret in the answer was replaced by {MASK}.")
    return _within_limits(masked)


def _whole_result(invocation: Invocation, outcome: RunOutcome) -> Result:
    progress = invocation.progress
    status, error = _judge(invocation, outcome)
    answer = progress.answer
    output = progress.text.so_far if answer is None else answer
    return Result(
        status=status,
        provider=invocation.request.provider,
        output=output,
        session_id=invocation.session_id,
        duration_ms=round(outcome.seconds * 1000),
        provider_usage=progress.usage,
        error=error,
        partial=answer is None and bool(output),
        structured_json=outcome.structured_json,
        model=progress.facts.model,
        auth_source=progress.facts.auth_source,
        transcript_path=progress.facts.transcript_path or outcome.transcript_path,
        denied_tools=tuple(progress.denied_tools),
        changed_files=outcome.changed_files,
        earlier_outputs=tuple(progress.earlier_outputs),
        warnings=(*invocation.notices, *_exit_warnings(invocation, outcome), *progress.warnings),
    )


def _answers_in(result: Result) -> tuple[object, ...]:
    return result.output, result.structured_json, result.earlier_outputs


def _within_limits(result: Result) -> Result:
    output = clip_to_bytes(result.output, limits.ANSWER_BYTES)
    if is_cut := len(output) < len(result.output):
        result = result.with_warning("The answer was longer than 8 MiB; the rest was not kept.")
    if error := result.error:
        # The list of places where an executable was sought is long, and is that error's point.
        room = _DETAILS_CHARS if error.code is ErrorCode.LAUNCH_ERROR else _MESSAGE_CHARS
        error = replace(
            error,
            message=one_line(error.message, room) or "The CLI gave no reason.",
            details=error.details and error.details[-_DETAILS_CHARS:],
        )
    earlier = tuple(clip_to_bytes(text, limits.ANSWER_BYTES) for text in result.earlier_outputs)
    return replace(
        result, output=output, output_truncated=is_cut, error=error, earlier_outputs=earlier
    )


def _judge(invocation: Invocation, outcome: RunOutcome) -> tuple[Status, Error | None]:
    cause, lost = invocation.cause, outcome.exit.lost
    match invocation.ending:
        case Ending.CANCELLED:
            return _stopped(invocation, Status.CANCELLED, "The run was cancelled.")
        case Ending.SHUTDOWN:
            return _stopped(invocation, Status.CANCELLED, "The server shut down.")
        case Ending.TIMED_OUT:
            limit = invocation.request.options.timeout_seconds
            return _stopped(invocation, Status.TIMED_OUT, f"timeout_seconds ({limit:g}) ran out.")
        case Ending.LAUNCH_FAILED if cause:
            return Status.FAILED, _error(invocation, outcome, cause, ErrorCode.LAUNCH_ERROR)
        case Ending.OVERFLOWED:
            return Status.FAILED, Error(
                ErrorCode.OUTPUT_LIMIT_EXCEEDED,
                "The CLI printed a line longer than 64 MiB.",
                "Retry, and ask for large output to be written to a file.",
            )
        case Ending.BROKE if cause:
            return _supervision_lost(invocation, cause.message)
        case Ending.EXITED if lost:
            return _supervision_lost(invocation, lost)
        case _:
            return _judge_turn(invocation, outcome)


def _judge_turn(invocation: Invocation, outcome: RunOutcome) -> tuple[Status, Error | None]:
    progress = invocation.progress
    answer = (progress.answer or "").strip()
    denial_is_expected = invocation.request.access is Access.READ_ONLY and answer
    if progress.failure:
        failure = progress.failure
    elif progress.turn_end is None:
        failure = _left_early(invocation, outcome.exit)
    elif progress.denied_tools and not denial_is_expected:
        failure = Failure(Reason.PERMISSION_DENIED, f"Denied: {', '.join(progress.denied_tools)}.")
    elif progress.turn_end.interrupted:
        return _stopped(invocation, Status.CANCELLED, "The turn was interrupted from outside.")
    elif not answer:
        failure = Failure(Reason.EMPTY_ANSWER, "The CLI reported success, but gave no answer.")
    elif outcome.schema_mismatch:
        failure = Failure(Reason.SCHEMA_MISMATCH, outcome.schema_mismatch)
    else:
        return Status.SUCCEEDED, None
    status = Status.BLOCKED if failure.reason in _NEEDS_A_PERSON else Status.FAILED
    return status, _error(invocation, outcome, failure, ErrorCode.PROVIDER_ERROR)


def _left_early(invocation: Invocation, exit: Exit) -> Failure:
    if signal := exit.signal or _SIGNAL_EXITS.get(exit.code or 0):
        return Failure(Reason.CRASHED, f"The CLI was ended by {signal}.")
    progress = invocation.progress
    if exit.code == 0 and not (progress.tool_calls or progress.text.so_far):
        return Failure(Reason.EMPTY_ANSWER, "The CLI exited with code 0 and gave no answer.")
    return Failure(Reason.CRASHED, f"The CLI exited with code {exit.code} before its turn ended.")


def _error(invocation: Invocation, outcome: RunOutcome, failure: Failure, code: ErrorCode) -> Error:
    delay = failure.retry_after_seconds
    if failure.resets_at is not None:
        delay = failure.resets_at - outcome.wall_time
    return Error(
        code,
        failure.message,
        failure.hint or hint_for(failure.reason, invocation.profile, invocation.request.access),
        details=outcome.stderr.strip() or None,
        reason=failure.reason,
        retry_after_seconds=None if delay is None else max(0, math.ceil(delay)),
    )


def _stopped(invocation: Invocation, status: Status, message: str) -> tuple[Status, Error]:
    retrying = invocation.progress.retrying
    if retrying:
        hint = hint_for(retrying.reason, invocation.profile, invocation.request.access)
    elif status is Status.TIMED_OUT:
        hint = f"{_how_to_go_on(invocation)} start_agent takes a longer timeout_seconds."
    else:
        hint = _how_to_go_on(invocation)
    return status, Error(ErrorCode(status), message, hint, reason=retrying and retrying.reason)


def _supervision_lost(invocation: Invocation, message: str) -> tuple[Status, Error]:
    return Status.FAILED, Error(
        ErrorCode.SUPERVISION_LOST,
        message,
        f"Check cwd for half-done work. {_how_to_go_on(invocation)}",
    )


def _how_to_go_on(invocation: Invocation) -> str:
    if invocation.session_id:
        return "send_agent continues the session."
    return "No session began; use start_agent to try again."


def _exit_warnings(invocation: Invocation, outcome: RunOutcome) -> list[str]:
    exit = outcome.exit
    warnings: list[str] = []
    if exit.leftovers and invocation.ending in (Ending.COMPLETED, Ending.EXITED):
        warnings.append(f"Ended background processes left behind: {', '.join(exit.leftovers)}.")
    if exit.survivors:
        warnings.append(f"Could not end these; tell the user: {', '.join(exit.survivors)}.")
    if exit.lost and invocation.ending is not Ending.EXITED:
        warnings.append(exit.lost)
    return warnings
