"""What secrets look like when their values are not known.

Each pattern starts at a literal or at the start of a word, which keeps it linear.
"""

import re

MASK = "[secret]"

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:(?!-----).)*+-----END [A-Z ]{0,40}-----|(?:(?:\s|\\n)*+[A-Za-z0-9+/=]{16,}+)*+)",
    re.DOTALL,
)
_TOKEN = re.compile(
    r"""(?:(?<![A-Za-z0-9_-])|(?<=\\n))(?:
      sk-(?=[\w-]{0,80}[A-Z0-9])[\w-]{16,} | [sr]k_(?:live|test)_\w{10,} | whsec_\w{16,}
    | AIza[\w-]{20,} | ya29\.[\w.-]{20,} | GOCSPX-[\w-]{16,} | A[KS]IA[A-Z0-9]{16}\b
    | gh[pousr]_\w{16,} | github_pat_\w{20,} | glpat-[\w-]{16,} | pypi-AgE[\w-]{20,}
    | xox[a-z]-[\w-]{10,} | xapp-[\w-]{10,} | SG\.[\w-]{16,}\.[\w-]{16,}
    | (?:hf|npm|gsk|pnu|pnb|dop_v1|shpat)_[A-Za-z0-9]{28,} | xai-[A-Za-z0-9]{28,}
    | eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]* | (?:bot)?\d{8,12}:AA[\w-]{30,}
    )""",
    re.VERBOSE | re.ASCII,
)
_URL = re.compile(r"(?<![A-Za-z0-9+])([A-Za-z][A-Za-z0-9+]{1,20})://([^\s\"'<>`\\]+)")
# Alert services keep their credentials in the host and path.
_ALERT_SCHEME = re.compile(
    r"(?i)(?:pover|slack|discord|tgram|ntfy|gotify|mailto|msteams|pbul|pushed|pushy|prowl|bark"
    r"|matrix|mmost|rocket|gchat|twilio|sendgrid|mailgun|pagerduty|opsgenie|ifttt|join|line|zulip"
    r"|signal|sns|ses|workflows?|wxteams|hassio|apprise|json|form|xml)s?"
)
_WEBHOOK = re.compile(
    r"(hooks\.slack\.com/\w+/|discord(?:app)?\.com/api/webhooks/|webhook\.office\.com/"
    r"|hooks\.zapier\.com/|hc-ping\.com/).+"
)
_SLASHED_LOGIN = re.compile(r"^([\w.-]+:)(?!\d+/|[$]|\[secret)[^/@]*/[^@]*@")
_QUERY = re.compile(
    r"(?i)([?&;#][\w-]{0,30}(?:key|token|secret|password|pwd|auth|sig|signature|credential)=)[^&#]+"
)
_HEADER = re.compile(
    r"(?i)((?:authorization|cookie)\\?[\"']?[ \t]?[:=][ \t]?\\?[\"']?(?:(?:bearer|basic|token) )?)"
    r"(?=[^\s\"']{0,200}[\d=]|[\w.-]{16})(?:[^\s\"'\\;]++(?:; ?(?=[\w.-]{1,80}=))?)++"
)
_BEARER = re.compile(r"([Bb]earer )(?=[\w.~+/-]{0,80}\d|[\w.~+/-]{20})[\w.~+/=-]{8,}")
_LOGIN_FLAG = re.compile(
    r"(\b(?:curl\b[^\n]{0,200}? (?:-u ?|--user[ =])[\"']?[^\s:]{1,80}:|sshpass -p ?[\"']?"
    r"|mysql\w{0,10} [^\n]{0,200}?(?<= )-p[\"']?|docker login[^\n]{0,200}? -p [\"']?))[^\s\"'$]+"
)
_SECRET_NAME = (
    r"(?:(?i:passw(?:or)?d|passphrase|secret|token|credentials?"
    r"|(?:api|access|secret|private|account|auth|license|signing)[_-]?key)"
    r"|_KEY|_PASS|_PWD|_auth|パスワード)"
)
_NAME = re.compile(rf"(?:{_SECRET_NAME}|(?i:authorization|cookie))$")
_ASSIGNMENT = re.compile(
    rf"(?P<name>{_SECRET_NAME})(?P<sign>\\?[\"']?[ \t]{{0,8}}[:=：][ \t]{{0,8}})"
    r"(?:(?P<quote>\\?[\"'])(?P<quoted>[^\n]{1,400}?)(?P=quote)|(?P<bare>[^\s\"'&,;\\]+))"
)
_FLAG = re.compile(rf"((?<![\w-])--[a-z-]{{0,20}}{_SECRET_NAME} [\"']?)([^\s\"'-][^\s\"']*)")
_PLACEHOLDER = re.compile(
    r"(?i)\W{0,4}|[$<{%*].*|\[secret\].*|true|false|none|null|nil|yes|no|str|string|required"
    r"|password|secret|token|undefined|include|same-origin"
)
_CODE = re.compile(
    r"=.*|[A-Za-z_.]*[(\[].*|[A-Za-z_]+\):?|(?:self|args|os|process|config|settings)\..*|\d{1,5}\W*"
)
_HINT = re.compile("pass|secret|token|credential|key|_pwd|_auth|パスワード")


def names_secret(name: str) -> bool:
    return _NAME.search(name[-30:]) is not None


def is_placeholder(value: str) -> bool:
    """Whether the value only stands for a secret, as `$TOKEN` does."""
    stands_in = _PLACEHOLDER.fullmatch(value) is not None
    return stands_in and not re.match(r"[$%*][^\s{(]*[a-z]", value)


def mask_shapes(text: str) -> str:
    lower = text.lower()
    if "private key" in lower:
        text = _PRIVATE_KEY.sub(MASK, text)
    text = _TOKEN.sub(MASK, text)
    if "://" in lower:
        text = _URL.sub(_mask_url, text)
    if "authorization" in lower or "cookie" in lower:
        text = _HEADER.sub(rf"\1{MASK}", text)
    if "bearer " in lower:
        text = _BEARER.sub(rf"\1{MASK}", text)
    if any(program in lower for program in ("curl", "sshpass", "mysql", "docker login")):
        text = _LOGIN_FLAG.sub(rf"\1{MASK}", text)
    if _HINT.search(lower):
        text = _FLAG.sub(_mask_flag, _ASSIGNMENT.sub(_mask_assignment, text))
    return text


def _mask_url(found: re.Match[str]) -> str:
    scheme, rest = found.groups()
    if _ALERT_SCHEME.fullmatch(scheme):
        return f"{scheme}://{MASK}"
    authority, slash, path = _SLASHED_LOGIN.sub(rf"\1{MASK}@", rest).partition("/")
    login, at, host = authority.rpartition("@")
    user, colon, password = login.partition(":")
    if colon and not is_placeholder(password):
        login = f"{user if len(user) < 20 else MASK}:{MASK}"
    elif len(user) >= 16 and not is_placeholder(user):
        login = MASK
    rest = _WEBHOOK.sub(rf"\1{MASK}", f"{login}{at}{host}{slash}{path}")
    return f"{scheme}://" + _QUERY.sub(rf"\1{MASK}", rest)


def _mask_assignment(found: re.Match[str]) -> str:
    name, sign, quote, quoted, bare = found.group("name", "sign", "quote", "quoted", "bare")
    value = quoted or bare
    if is_placeholder(value) or (bare and _CODE.fullmatch(bare)):
        return found[0]
    # In prose and code ("unexpected token: else") a plain word follows; in settings it may be real.
    is_setting = name.isupper() or sign == "=" or (quoted and sign != ": ")
    ends_line = found.string[found.end() : found.end() + 1] in ("", "\n", "\r")
    is_password = name.lower().startswith(("pass", "パス")) and ends_line and "=" not in sign
    is_opaque = len(value) >= 20 or (len(value) >= 6 and any(map(str.isdigit, value)))
    if not (is_setting or is_password or is_opaque):
        return found[0]
    return f"{name}{sign}{quote or ''}{MASK}{quote or ''}"


def _mask_flag(found: re.Match[str]) -> str:
    return found[0] if is_placeholder(found[2]) else found[1] + MASK
