"""Keeping secrets out of replies, logs and the journal."""

import re
from collections.abc import Iterable, Mapping

MASK = "[redacted]"

_SECRET_NAME = re.compile(
    r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|PAT|CREDENTIALS?)$", re.IGNORECASE
)
# Masking a shorter value would mangle ordinary words.
_SHORTEST_SECRET = 8
_SECRET_SHAPE = re.compile(
    r"\b(?:sk-|xai-|gh[pousr]_|github_pat_|AIza|ya29\.|eyJ)[\w.-]{16,}"
    r"|(?P<label>(?i:bearer |(?:api[_-]?key|token|secret|password)[\"']?(?:=|: ?)[\"']?))"
    r"[\w.~+/=-]{12,}"
    r"|(?P<user>://[^\s/:@]{1,64}:)[^\s/@]{1,256}(?=@)"
)

# Each shape holds one of these, in lower case. Most text has none, and looking is far quicker.
_TELLTALES = (
    *("sk-", "xai-", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "aiza", "ya29.", "eyj"),
    *("bearer ", "key", "token", "secret", "password", "://"),
)


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        long_enough = {secret for secret in secrets if len(secret) >= _SHORTEST_SECRET}
        self._secrets = sorted(long_enough, key=len, reverse=True)

    @classmethod
    def for_environment(cls, environ: Mapping[str, str]) -> "Redactor":
        return cls(
            value
            for name, value in environ.items()
            if _SECRET_NAME.search(name) and not value.startswith(("/", "~/"))
        )

    @property
    def secrets(self) -> tuple[str, ...]:
        return tuple(self._secrets)

    def mask_known(self, text: str) -> str:
        """Mask only the values known to be secret: for text that must otherwise stay exact."""
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return text

    def mask_suspected(self, text: str) -> str:
        """Also mask whatever has the shape of a credential: for diagnostics."""
        text = self.mask_known(text)
        if not any(map(text.lower().__contains__, _TELLTALES)):
            return text
        return _SECRET_SHAPE.sub(lambda found: (found["label"] or found["user"] or "") + MASK, text)
