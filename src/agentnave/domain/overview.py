"""What is known of this machine when the server starts."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Overview:
    not_installed: tuple[str, ...] = ()
    no_sandbox: str | None = None
    """Why no sandbox can work, if that is plain without a trial."""
