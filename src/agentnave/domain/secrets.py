"""Which values in the environment are secrets, and the forms in which text can hold one."""

import json
import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote, quote_plus, unquote

# Masking a shorter value would change text that has nothing to do with it.
SHORTEST_SECRET = 8

# These words mark a secret at the end of a name, as in PGPASSWORD, and as a whole word within it.
_SECRET_WORDS = "API_?KEY|ACCESS_KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE"
_SECRET_NAME = re.compile(
    rf"({_SECRET_WORDS})\d*$|_(PASS|PWD|CONNECTION_STRING|WEBHOOK_URL)$|(^|_)PAT$", re.IGNORECASE
)
HIDDEN_VARIABLE_GLOBS = (
    *("*APIKEY", "*ACCESS_KEY", "*TOKEN", "*SECRET", "*PASSWORD", "*PASSWD", "*PASSPHRASE"),
    *("*_PASS", "*_PWD", "PAT", "*_PAT", "*_KEY", "*ACCESS_KEY_ID", "*CREDENTIAL", "*CREDENTIALS"),
    *(
        f"{start}{word}_*"
        for start in ("", "*_")
        for word in ("APIKEY", "API_KEY", "TOKEN", "SECRET", "PASSWORD")
    ),
    *("*_CUSTOM_HEADERS", "*_EXTRA_HEADERS", "*_DEFAULT_HEADERS", "*_PROVIDER_HEADERS"),
    *("OPENCODE_CONFIG_CONTENT", "OPENCODE_AUTH_CONTENT"),
)
"""The names, in any case, of the variables that a sandboxed command does not get."""
HIDDEN_VARIABLES = "|".join(
    f"^{glob}$".replace("^*", "").replace("*$", "") for glob in HIDDEN_VARIABLE_GLOBS
)
"""The same, as a pattern to search for."""
MODEL_KEY_GLOBS = (
    *("*API_KEY", "*APIKEY", "*_AUTH_TOKEN", "CLAUDE_*TOKEN", "CODEX_*TOKEN", "GROK_*KEY"),
    *("*_API_KEY_*", "*OPENAI*_KEY", "AWS_BEARER_TOKEN_BEDROCK", "OPENCODE_*_CONTENT"),
    "COPILOT_*TOKEN",
    *("*_CUSTOM_HEADERS", "*_EXTRA_HEADERS", "*_DEFAULT_HEADERS", "*_PROVIDER_HEADERS"),
)
"""The part of them with which the CLIs reach their models."""
# Such a variable often holds the path of a key, or a setting about one, and not the key itself.
_POSSIBLE_SECRET_NAME = re.compile(
    rf"(^|_)(KEY|CREDENTIALS?)(_\d+)?$|(^|_)({_SECRET_WORDS}|KEY)_(?!(.*_)?("
    r"FILE|PATH|DIR|URL|URI|ENDPOINT|HOST|NAME|ID|TYPE|HEADER|HELPER|COMMAND|CMD|STORE|BACKEND"
    r"|LIMIT|BUDGET|COUNT|TTL|MS|SECONDS|EXPIRY|ENABLED|MODE|SOURCE|DESCRIPTOR|PREFIX|FORMAT)$)",
    re.IGNORECASE,
)
# These are keys in another sense, if the value is a name such as `created_at`.
_OTHER_KIND_OF_KEY = re.compile(
    r"(^|_)(CACHE|SORT|PARTITION|PRIMARY|FOREIGN|RANGE|ROUTING|OBJECT|PROJECT|CONFIG)_KEY(_\d+)?$",
    re.IGNORECASE,
)
_HEADERS_NAME = re.compile(r"_(CUSTOM|EXTRA|DEFAULT|PROVIDER|OTLP)_HEADERS$", re.IGNORECASE)
_KEY_IN_HEADERS = re.compile(
    r"(?:auth|key|token|secret)[\w-]*\W{1,4}(?:(?:bearer|basic) )?([^\s,\"]+)", re.IGNORECASE
)
_PATH = re.compile(r"(~|/[a-z]{3,}|/Users|/Volumes|/Library)/")
_PASSWORD_IN_URL = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")
_ONLY_LETTERS = re.compile(r"[A-Z]?[a-z]{1,13}|[a-z]{14}")
_UNLIKE_A_WORD = re.compile(r"[^aeiouy]{5}|q(?!u|l|$)|[jqxz].*[jqxz]|[^aeiounbd]j|j[^aeious]", re.I)
_SHORTEST_SECRET_LINE = 16


def secrets_in(environ: Mapping[str, str]) -> Iterator[str]:
    for name, value in environ.items():
        is_a_name = _OTHER_KIND_OF_KEY.search(name) and is_made_of_words(value)
        if _SECRET_NAME.search(name) or (
            _POSSIBLE_SECRET_NAME.search(name) and not (_PATH.match(value) or is_a_name)
        ):
            yield value.strip()
        if _HEADERS_NAME.search(name):
            yield from _KEY_IN_HEADERS.findall(value)
        if password := _PASSWORD_IN_URL.search(value):
            yield from (password[1], unquote(password[1]))


def is_ordinary_word(secret: str) -> bool:
    """Whether it is a password such as `postgres`, which answers and commands use as a word."""
    return bool(_ONLY_LETTERS.fullmatch(secret)) and not _UNLIKE_A_WORD.search(secret)


def is_made_of_words(text: str) -> bool:
    return all(map(is_ordinary_word, re.findall(r"[^\s_./:-]+", text)))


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
        *(
            escape(secret, safe, errors="replace")
            for escape in (quote, quote_plus)
            for safe in ("", "/")
        ),
        secret.replace("'", "'\"'\"'"),
        secret.replace("'", "'\\''"),
        " ".join(secret.split()),
        *(line for line in lines if len(line) >= _SHORTEST_SECRET_LINE),
    }
    return {form for form in forms if len(form) >= SHORTEST_SECRET}
