"""Masks secrets in whatever leaves AgentNave.

Inside a run, text is kept as the CLI gave it. A value is masked whole as it leaves, and only then
cut to size. `Redactor.mask` treats every text in it as a diagnostic, the strictest case, so a new
field is masked without further ado. A field that needs less says so with one of the markers below.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cache, partial
from typing import Any, TypeVar, cast

from agentnave.domain.secrets import (
    SHORTEST_SECRET,
    forms_of,
    is_made_of_words,
    is_ordinary_word,
    secrets_in,
)

T = TypeVar("T")

MASK = "[redacted]"

EXACT = {"masking": "exact"}
"""Marks a field that must stay usable, such as an answer: only known secrets are masked in it."""
EXACT_JSON = {"masking": "json"}
"""As `EXACT`, for JSON text, which must stay valid JSON."""
OUTPUT = {"masking": "output"}
"""As `EXACT`, for what a command printed. It may lack its middle, and may show any key."""
UNMASKED = {"masking": "none"}
"""Marks a field that a later run is started from, such as a session id."""

_SECRET_SHAPE = re.compile(
    r"\b(?:sk-|xai-|gh[pousr]_|github_pat_|AIza|ya29\.|eyJ)[\w.-]{16,}"
    r"|(?P<label>(?i:bearer |(?:api[_-]?key|token|secret|password)[\"']?(?:=|: ?)[\"']?))"
    r"[\w.~+/=-]{12,}"
    r"|(?P<user>://[^\s/:@]{1,64}:)[^\s/@]{1,256}(?=@)"
)

# A name in code seldom has three groups of digits, or so long a stretch with a digit in it.
_UNLIKE_A_NAME = re.compile(r"\d\D+\d+\D+\d|(?=[a-zA-Z]{0,15}\d)[a-zA-Z\d]{16}")
_SURE_KEY = re.compile(r"\b(?:gh[pousr]_|github_pat_|AIza|ya29\.|eyJ)|^(?:sk|xai)-.*[a-zA-Z\d]{16}")

# Each shape holds one of these, in lower case. Most text has none, and looking is far quicker.
_SHAPE_MARKS = (
    *("sk-", "xai-", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "aiza", "ya29.", "eyj"),
    *("bearer ", "key", "token", "secret", "password", "://"),
)


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.secrets = tuple({secret for secret in secrets if len(secret) >= SHORTEST_SECRET})
        words = set(filter(is_ordinary_word, self.secrets))
        forms = {form for secret in set(self.secrets) - words for form in forms_of(secret)}
        # Longest first, since one secret may be a part of another.
        self._forms = sorted(forms, key=len, reverse=True)
        self._words = re.compile(rf"(?<![a-z])({'|'.join(words)})(?![a-z])") if words else None
        self._by_rule = {
            EXACT["masking"]: self._mask_exact,
            EXACT_JSON["masking"]: self.mask_json,
            OUTPUT["masking"]: self._mask_output,
        }

    @classmethod
    def for_environment(cls, environ: Mapping[str, str]) -> "Redactor":
        return cls(secrets_in(environ))

    def mask(self, value: T) -> T:
        """A copy of a domain value, with each text in it masked as its field asks."""
        return self._mask(value, self.mask_suspected)

    def mask_known(self, text: str) -> str:
        """Masks the known secrets, but for those that are ordinary words."""
        for form in self._forms:
            text = text.replace(form, MASK)
        return text

    def mask_suspected(self, text: str) -> str:
        """For diagnostics: also masks ordinary words, and whatever is shaped like a credential."""
        if self._forms:
            text = "…".join(map(self._mask_cut_ends, self.mask_known(text).split("…")))
        if self._words:
            text = self._words.sub(MASK, text)
        return _replace_shapes(text, _masked)

    def mask_json(self, text: str) -> str:
        """As `mask_known`, for compact JSON text. The result is still JSON."""
        if self.mask_known(text) == text:
            return text
        masked = self.mask_data(json.loads(text), numbers_too=True)
        return json.dumps(masked, ensure_ascii=False, separators=(",", ":"))

    def mask_data(self, data: Any, *, numbers_too: bool = False) -> Any:
        """As `mask_known`, for each key and string in JSON data."""
        if not self._forms:
            return data
        if isinstance(data, str):
            return self.mask_known(data)
        mask = partial(self.mask_data, numbers_too=numbers_too)
        if isinstance(data, dict):
            return {mask(key): mask(item) for key, item in cast("dict[str, Any]", data).items()}
        if isinstance(data, list | tuple):
            return [mask(item) for item in cast("Iterable[Any]", data)]
        return MASK if numbers_too and self.mask_known(str(data)) != str(data) else data

    def _mask(self, value: Any, mask_text: Callable[[str], str]) -> Any:
        kind = cast("type[object]", type(value))
        if kind is str:
            return mask_text(value)
        if kind is tuple or kind is list:
            return tuple(self._mask(item, mask_text) for item in value)
        if kind is dict:
            mask = partial(self._mask, mask_text=mask_text)
            return {mask(key): mask(item) for key, item in value.items()}
        changes: dict[str, Any] = {}
        for name, rule in _fields_to_mask(kind):
            if item := getattr(value, name):
                masked = self._mask(item, self._by_rule.get(rule, mask_text))
                if masked != item:
                    changes[name] = masked
        return replace(value, **changes) if changes else value

    def _mask_exact(self, text: str) -> str:
        text = self.mask_known(text)
        kept = text.removesuffix("…")  # A long command is shortened before it is masked.
        return self._mask_cut_ends(kept, spares_words=True) + text[len(kept) :]

    def _mask_output(self, text: str) -> str:
        if self._forms:
            parts = self.mask_known(text).split("…")
            text = "…".join(self._mask_cut_ends(one, spares_words=len(parts) == 1) for one in parts)
        return _replace_shapes(text, _masked_if_a_key)

    def _mask_cut_ends(self, text: str, *, spares_words: bool = False) -> str:
        """Masks the part of a secret that is left where a stream or a limit cut through it.

        Whole text can start or end with such a part too, as `password` is of `password123`.
        """

        def is_secret(part: str) -> bool:
            return not (spares_words and is_made_of_words(part))

        for form in self._forms:
            start = text.find(form[:SHORTEST_SECRET], max(0, len(text) - len(form)))
            if start >= 0 and form.startswith(text[start:]) and is_secret(text[start:]):
                text = text[:start] + MASK
            end = text.rfind(form[-SHORTEST_SECRET:], 0, len(form)) + SHORTEST_SECRET
            if end >= SHORTEST_SECRET and form.endswith(text[:end]) and is_secret(text[:end]):
                text = MASK + text[end:]
        return text


def _replace_shapes(text: str, replacement: Callable[[re.Match[str]], str]) -> str:
    has_mark = any(map(text.lower().__contains__, _SHAPE_MARKS))
    return _SECRET_SHAPE.sub(replacement, text) if has_mark else text


def _masked(found: re.Match[str]) -> str:
    return (found["label"] or found["user"] or "") + MASK


def _masked_if_a_key(found: re.Match[str]) -> str:
    """Spares names, as in `token: END_OF_STATEMENT` and `sk-learn_compat_test.py`."""
    value = found[0].removeprefix(found["label"] or "")
    if found["user"] or _UNLIKE_A_NAME.search(value) or _SURE_KEY.search(value):
        return _masked(found)
    return found[0]


@cache
def _fields_to_mask(kind: type) -> tuple[tuple[str, str], ...]:
    """Each field's name and masking rule. A number or an enum has no fields."""
    declared = fields(kind) if is_dataclass(kind) else ()
    rules = ((field.name, field.metadata.get("masking", "")) for field in declared)
    return tuple((name, rule) for name, rule in rules if rule != UNMASKED["masking"])
