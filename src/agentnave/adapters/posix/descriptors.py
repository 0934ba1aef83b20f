"""Raises the limit on open files. macOS's default of 256 is too low for many runs at once."""

import contextlib
import resource

_PER_KEEPER = 2
_RESERVE = 192
_original: tuple[int, int] | None = None


def make_room(keepers: int) -> None:
    """Raise this process's soft limit if that many keepers would come near it."""
    global _original
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = keepers * _PER_KEEPER + _RESERVE
    if soft == resource.RLIM_INFINITY or needed <= soft or soft == hard:
        return
    wanted = 2 * needed if hard == resource.RLIM_INFINITY else min(2 * needed, hard)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
        _original = _original or (soft, hard)


def original_limit() -> tuple[int, int] | None:
    """The limit before `make_room` raised it, or None if it has not been raised."""
    return _original
