"""The signals that end a server. Start-up imports this before its first reply."""

import signal

STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def stopping_unless_nohup() -> list[signal.Signals]:
    """For a server on a port, which under nohup is meant to outlast its terminal."""
    is_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    return [number for number in STOPPING if not (is_nohup and number == signal.SIGHUP)]
