"""Taking secrets out of text before it is stored, logged or sent anywhere."""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar
from urllib.parse import quote, quote_plus, unquote

from pydantic import BaseModel, JsonValue

from yaoki.redaction.patterns import MASK, is_placeholder, mask_shapes, names_secret

AnyEvent = TypeVar("AnyEvent", bound=BaseModel)

_SHORTEST_SECRET = 4
_SHORTEST_FRAGMENT = 12  # anything shorter is masked only as a whole word
_SECRET_VARIABLE = re.compile(
    r"(?:^|_)(?:KEYS?|PASS|PW|PAT|AUTH|DSN|SALT|PIN|PRIVATE)(?:_|$)|_PWD$|APIKEY"
    r"|TOKEN(?!S|IZ)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|WEBHOOK"
)
_SETTING_VARIABLE = re.compile(
    r"_(?:FILE|PATH|DIR|HOME|SOCK|NAME|USER|USERNAME|HOST|PORT|TYPE|MODE|METHOD|MODEL|REGION"
    r"|TTL|TIMEOUT|LIMIT|SHA|COMMIT|VERSION)$|^(?:HOSTNAME|GIT_CONFIG_KEY_\d+)$"
)
_PATH = re.compile(r"~?(?:/[a-z.][\w.-]*|/Users)(?:/[\w.@ -]+)*/?")
_OPAQUE = re.compile(r"[\w+/=.:-]{20,}")
_RANDOM_RUN = re.compile(r"[A-Za-z0-9]{16,}")
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/]+)@")
_COMMON_WORDS = re.compile(
    r"(?i)test(?:ing)?|dummy|admin|root|user|local(?:host)?|default|example|postgres|mysql|redis"
    r"|(?:en|dis)abled|production|development|unset|empty|auto|basic|bearer|oauth|\d{1,5}"
)


class Redactor:
    """Masks the secret values of a job's environment, and anything shaped like a secret."""

    def __init__(self, env: Mapping[str, str], *, secrets: Iterable[str] = ()) -> None:
        values = [*secrets, *(value for name, value in env.items() if _is_secret(name, value))]
        for value in [*values, *env.values()]:
            values += [unquote(password) for password in _URL_PASSWORD.findall(value)]
        spellings = {spelling for value in values for spelling in _spellings(value.strip())}
        self._secrets = sorted(spellings, key=lambda secret: (-len(secret), secret))

    def text(self, text: str) -> str:
        for secret in self._secrets:
            if secret not in text:
                continue
            if len(secret) >= _SHORTEST_FRAGMENT:
                text = text.replace(secret, MASK)
            else:
                text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])", MASK, text)
        return mask_shapes(text)

    def event(self, event: AnyEvent) -> AnyEvent:
        """A copy with every string redacted, however deep in the arguments."""
        fields = {name: self._value(value) for name, value in event if name != "type"}
        return event.model_copy(update=fields)

    def fields(self, fields: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
        return {name: self._value(value) for name, value in fields.items()}

    def _value(self, value: JsonValue, name: JsonValue = None) -> JsonValue:
        if isinstance(value, str):
            named = isinstance(name, str) and names_secret(name) and not is_placeholder(value)
            return MASK if named else self.text(value)
        if isinstance(value, dict):
            return {self.text(key): self._value(item, key) for key, item in value.items()}
        if isinstance(value, list):
            flags = [item if str(item).startswith("--") else name for item in value]
            return list(map(self._value, value, [name, *flags]))
        return value


def _is_secret(name: str, value: str) -> bool:
    if _PATH.fullmatch(value) or _SETTING_VARIABLE.search(name.upper()):
        return False
    if _SECRET_VARIABLE.search(name.upper()):
        return True
    runs = _RANDOM_RUN.findall(value) if _OPAQUE.fullmatch(value) and "//" not in value else []
    return any(not run.isalpha() and not run.isdigit() for run in runs)


def _spellings(secret: str) -> Iterator[str]:
    """The forms that a secret takes in output: as it is, escaped, encoded, or a line at a time."""
    if len(secret) < _SHORTEST_SECRET or is_placeholder(secret) or _COMMON_WORDS.fullmatch(secret):
        return
    raw = secret.encode(errors="replace")
    yield from (secret, quote(raw, safe=""), quote_plus(raw), json.dumps(secret)[1:-1])
    yield base64.b64encode(raw).decode().rstrip("=")
    yield from (line for line in secret.splitlines() if len(line) >= _SHORTEST_FRAGMENT)
