"""Which values in the environment are secrets, and the forms in which text can hold one."""

import json
import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote, unquote

# Masking a shorter value would change text that has nothing to do with it.
SHORTEST_SECRET = 8

# These words mark a secret at the end of a name, as in PGPASSWORD, and as a whole word within it.
_SECRET_WORDS = "API_?KEY|ACCESS_KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE"
_SECRET_NAME = re.compile(rf"({_SECRET_WORDS})$|_(PASS|PWD)$|(^|_)PAT$", re.IGNORECASE)
HIDDEN_VARIABLE_GLOBS = (
    *("*APIKEY", "*ACCESS_KEY", "*TOKEN", "*SECRET", "*PASSWORD", "*PASSWD", "*PASSPHRASE"),
    *("*_PASS", "*_PWD", "PAT", "*_PAT", "*_KEY", "*ACCESS_KEY_ID", "*CREDENTIAL", "*CREDENTIALS"),
    *(
        f"{start}{word}_*"
        for start in ("", "*_")
        for word in ("APIKEY", "API_KEY", "BEARER_TOKEN", "AUTH_TOKEN")
    ),
    *("*_CUSTOM_HEADERS", "*_EXTRA_HEADERS", "*_DEFAULT_HEADERS"),
    *("OPENCODE_CONFIG_CONTENT", "OPENCODE_AUTH_CONTENT"),
)
"""The names, in any case, of the variables that a sandboxed command does not get."""
HIDDEN_VARIABLES = "|".join(
    f"^{glob}$".replace("^*", "").replace("*$", "") for glob in HIDDEN_VARIABLE_GLOBS
)
"""The same, as a pattern to search for."""
# Such a variable often holds the path of a key, or a setting about one, and not the key itself.
_POSSIBLE_SECRET_NAME = re.compile(
    rf"(^|_)(KEY|CREDENTIALS?)(_\d+)?$|(^|_)({_SECRET_WORDS})_(?!(.*_)?("
    r"FILE|PATH|DIR|URL|URI|ENDPOINT|HOST|NAME|ID|TYPE|HEADER|HELPER|COMMAND|CMD|STORE|BACKEND"
    r"|LIMIT|BUDGET|COUNT|TTL|MS|SECONDS|EXPIRY|ENABLED|MODE|SOURCE|DESCRIPTOR)$)",
    re.IGNORECASE,
)
_PATH = re.compile(r"(~|/[a-z]{3,}|/Users|/Volumes|/Library)/")
_PASSWORD_IN_URL = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")
_ORDINARY_WORD = re.compile(r"[A-Z]?[a-z]{1,13}|[a-z]{14}")
_SHORTEST_SECRET_LINE = 16


def secrets_in(environ: Mapping[str, str]) -> Iterator[str]:
    for name, value in environ.items():
        if _SECRET_NAME.search(name) or (
            _POSSIBLE_SECRET_NAME.search(name) and not _PATH.match(value)
        ):
            yield value.strip()
        if password := _PASSWORD_IN_URL.search(value):
            yield from (password[1], unquote(password[1]))


def is_ordinary_word(secret: str) -> bool:
    """Whether it is a password such as `postgres`, which answers and commands use as a word."""
    return _ORDINARY_WORD.fullmatch(secret) is not None


def forms_of(secret: str) -> set[str]:
    """The secret itself, and as JSON, a URL, a shell or a folded line would spell it."""
    in_json = {json.dumps(secret, ensure_ascii=ascii_only)[1:-1] for ascii_only in (True, False)}
    # A key of several lines may be printed indented, or with other line ends.
    lines = (line.strip() for line in secret.splitlines() if not line.startswith("-----"))
    forms = {
        secret,
        *in_json,
        *(json.dumps(form, ensure_ascii=False)[1:-1] for form in in_json),
        *(form.replace("/", "\\/") for form in in_json),
        quote(secret, safe="", errors="replace"),
        secret.replace("'", "'\"'\"'"),
        secret.replace("'", "'\\''"),
        " ".join(secret.split()),
        *(line for line in lines if len(line) >= _SHORTEST_SECRET_LINE),
    }
    return {form for form in forms if len(form) >= SHORTEST_SECRET}
