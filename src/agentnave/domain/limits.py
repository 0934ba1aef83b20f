"""The fixed limits. docs/settings.md states each of them."""

KIB = 1024
MIB = 1024 * KIB
DAY_SECONDS = 86400

PROMPT_BYTES = 8 * MIB
# JSON may spell one byte of a prompt with six, or with seven in an argument that a host sends as a
# string of JSON. So one task, with its schema, takes at most 58 MiB.
REQUEST_BYTES = 128 * MIB
EVENT_LINE_BYTES = 64 * MIB
ANSWER_BYTES = 8 * MIB
SCHEMA_BYTES = 256 * KIB
SCHEMA_DEPTH = 64
STDERR_BYTES = 64 * KIB
LOGGED_EVENTS = 1000
DIALOG_CHARS = 400
LABEL_CHARS = 80
SESSION_ID_CHARS = 256
OPTION_CHARS = 1024
TIMEOUT_SECONDS = 86400
WAIT_SECONDS = 3600
QUEUED_RUNS = 1000
QUEUED_MESSAGES = 100
MESSAGE_CHARS = 100_000
KEPT_RESULTS = 1000
KEPT_BYTES = 256 * MIB
