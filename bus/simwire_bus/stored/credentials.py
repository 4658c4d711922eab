"""Finding the credentials in a policy's name and arguments, and keeping them out of all that is stored.

A credential is known by its name, by its place in a URL or a header, or by the prefix that its issuer gives it. Each is
replaced by the same word, so a policy whose key was rotated keeps its identity.
"""

import json
import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any
from urllib.parse import quote, unquote

from simwire_bus.stored.records import PolicyIdentity

REDACTED = "REDACTED"

_SECRET = re.compile(
    r"(?:passwords?|passwd|passphrase|secrets?|credentials?|authorization|cookies?"
    r"|(?:^|db |user |proxy )pass|\bpwd|\bauth|\bjwt|\bbearer"
    r"|(?:api|access|secret|private|auth|license|subscription|account|client|signing) ?keys?"
    r"|\b(?:api|access|auth) tokens|\b(?:openai|anthropic|gemini|google|azure|aws|wandb|hf) key)$"
)
_OF_A_VOCABULARY = re.compile(
    r"\b(?:eos|bos|eot|pad|padding|unk|sep|cls|mask|image|img|video|vision|action|state|text|start|end|begin|stop"
    r"|special|placeholder|prompt|prefix|first|last|next|per|max|min|num|new) token$"
)
_IN_A_QUERY = re.compile(r"\b(?:key|sig|signature)$")
_RANDOM = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{20}")
_NAME = r"(?<![\w.-])(?P<name>[\w.-]{1,80})"
_VALUE = r"""(?P<value>"(?:[^"\\]|\\.)*"|'[^']*'|[^\s"'&;,]+)"""
_NAMED = [
    re.compile(rf"""{_NAME}(?:=|["']\s*:\s*(?=["'])){_VALUE}"""),
    re.compile(rf"(?<!\S)(?P<name>--?[\w.-]{{1,80}}) +(?!-){_VALUE}"),
    re.compile(rf"""(?<=["']){_NAME}: +(?P<value>[^"']+)"""),
]
"""NAME=value or "name": "value", --flag value, and a header in quotes."""
_WHOLE_WORD = re.compile(r"(?s)(?P<name>-[\w.-]+=|[\w-]+:(?!//) *)(?P<value>.+)")
_UNNAMED = [
    re.compile(r"""://(?P<value>[^\s/?#"']+)@"""),
    re.compile(r"\bBearer +(?P<value>[\w.~+/=-]{8,})"),
    re.compile(r"(?<![\w/.-])(?P<value>sk-[\w-]{20,}|hf_[A-Za-z]{30,}|gh[pousr]_\w{30,}|AIza[\w-]{30,})"),
]
_IDENTITY_FIELD = re.compile(rb'"(spec|args)": ?("(?:[^"\\]|\\.)*")')
_FREE_TEXT = ("message", "reason", "provider", "cleanup_error", "warnings")
_SHORTEST, _UNMISTAKABLE = 3, 8


class Redactor:
    """Replaces credentials. `found` has those that it was given or has met, which it also finds in free text."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self.found = set(known)

    def identity(self, policy: PolicyIdentity) -> PolicyIdentity:
        return replace(policy, spec=self.spec(policy.spec), args=self.arguments(policy.args))

    def spec(self, spec: str) -> str:
        """A policy's name. One with no credential stays as it was typed."""
        if spec.lower().startswith("exec:"):
            with suppress(ValueError):
                words = shlex.split(spec[len("exec:") :])
                return spec if (hidden := self._words(words)) == words else f"exec:{shlex.join(hidden)}"
        return self._patterns(spec, named="://" in spec or " " in spec)

    def arguments(self, text: str) -> str:
        """A policy's arguments, as JSON."""
        with suppress(ValueError, RecursionError):
            stated = json.loads(text)
            return text if (hidden := self._json(stated)) == stated else json.dumps(hidden, sort_keys=True)
        return self._patterns(text)

    def text(self, text: str) -> str:
        """An error's message, or whatever else a policy says."""
        for secret in sorted(self.found, key=len, reverse=True):
            for form in (secret, json.dumps(secret)[1:-1], repr(secret)[1:-1], quote(secret, safe=""), unquote(secret)):
                if len(form) >= _UNMISTAKABLE:
                    text = text.replace(form, REDACTED)
                elif len(form) >= _SHORTEST:
                    text = re.sub(rf"(?<!\w){re.escape(form)}(?!\w)", REDACTED, text)
        return _by_patterns(text)

    def record(self, value: Any, key: str = "") -> Any:
        """A stored record's JSON, in which earlier releases kept credentials as they were typed."""
        if isinstance(value, dict):
            return {name: self.record(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.record(item, key) for item in value]
        if isinstance(value, str) and key in ("spec", "args"):
            return self.spec(value) if key == "spec" else self.arguments(value)
        return self.text(value) if isinstance(value, str) and key in _FREE_TEXT else value

    def _json(self, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            inherited = name if _SECRET.search(_spaced(name)) else ""
            return {key: self._json(item, inherited or key) for key, item in value.items()}
        if isinstance(value, list):
            items = [self._json(item, name) for item in value]
            return self._words(items) if all(isinstance(item, str) for item in items) else items
        if isinstance(value, str):
            return self._hide(value) if _is_secret(name, value) else self._word(value)
        is_pin = type(value) is int and re.search(r"pass(word|wd)$", _spaced(name))
        return self._hide(str(value)) if is_pin else value

    def _words(self, words: list[str]) -> list[str]:
        """Redact the words of a command, where a flag names the word after it."""
        hidden = []
        for flag, word in zip(["", *words], words, strict=False):
            is_value = re.fullmatch(r"--?[\w.-]+", flag) and not word.startswith("--")
            is_login = flag in ("-u", "--user") and re.fullmatch(r"[^:/\s]+:\S+", word)
            hidden.append(self._hide(word) if is_login or (is_value and _is_secret(flag, word)) else self._word(word))
        return hidden

    def _word(self, word: str) -> str:
        """A word that is a header, or a --flag=value, may have spaces in its value."""
        if match := _WHOLE_WORD.fullmatch(word):
            name, value = match["name"], match["value"]
            if _is_secret(name, value):
                return name + self._hide(value)
            if name.startswith("-") and not value.startswith("-"):
                return name + self._word(value)
        return self._patterns(word)

    def _patterns(self, text: str, *, named: bool = True) -> str:
        for pattern in [*_UNNAMED, *_NAMED] if named else _UNNAMED:
            position = 0
            while match := pattern.search(text, position):
                (start, end), name = match.span("value"), match.groupdict().get("name")
                if text[start] in "\"'":
                    start, end = start + 1, end - 1
                in_query = name and text.endswith(("?", "&"), 0, match.start()) and _IN_A_QUERY.search(_spaced(name))
                position = start  # a value that is no credential may hold one
                if name is None or in_query or _is_secret(name, text[start:end]):
                    text, position = text[:start] + self._hide(text[start:end]) + text[end:], start + len(REDACTED)
        return text

    def _hide(self, secret: str) -> str:
        """Of `user:password` or `Bearer token`, an error may quote only the last part."""
        self.found |= {secret, re.split(r"[: ]", secret, maxsplit=1)[-1]} - {REDACTED, ""}
        return REDACTED


@lru_cache(maxsize=16)
def _by_patterns(text: str) -> str:
    """Cached, since a client may send the same long provider with every call."""
    return Redactor()._patterns(text)


def credentials_in(record: bytes) -> set[str]:
    """Find the credentials in the policy identities of some stored JSON."""
    return {secret for field in set(_IDENTITY_FIELD.findall(record)) for secret in _in_field(*field)}


@lru_cache(maxsize=64)
def _in_field(name: bytes, quoted: bytes) -> frozenset[str]:
    redactor = Redactor()
    with suppress(ValueError):
        redactor.record(json.loads(quoted), name.decode())
    return frozenset(redactor.found)


def _is_secret(name: str, value: str) -> bool:
    """Whether an argument is a credential.

    `eos_token` is a word of a vocabulary, and `image_key` a key of a dict unless its value looks random.
    """
    words = _spaced(name)
    if value.lower() in ("", "true", "false", "none", "null") or words.startswith("no "):
        return False
    if words.endswith("token"):
        return not (_OF_A_VOCABULARY.search(words) or value[0] in "<[")
    return bool(_SECRET.search(words) or (words.endswith("key") and _RANDOM.search(value)))


def _spaced(name: str) -> str:
    """A name as lowercase words: `apiKey`, `API_KEY` and `--api-key` are all `api key`, as is `api_key_2`."""
    return " ".join(re.findall(r"[a-z\d]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())).rstrip(" 0123456789")
