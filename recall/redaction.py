"""Removes what must reach no table, index or log: private spans and secrets."""

import re

REDACTED = "[REDACTED]"

_PRIVATE_TAG = re.compile(r"<(/?)private\s*>", re.IGNORECASE)
_TOKEN = "|".join(
    [
        r"sk-(?=[\w-]{0,200}[\dA-Z])[\w-]{16,}",
        r"[sr]k_(?:live|test)_\w{12,}",
        r"(?:gh[pousr]|github_pat|npm|hf|whsec|gsk|dop_v1|shpat|mck)_(?=\w{0,200}[\dA-Z])[\w-]{20,}",
        r"(?:glpat|xox[abeprs]|xapp|pypi|xai)-(?=[\w-]{0,200}[\dA-Z])[\w-]{10,}",
        r"(?:AKIA|ASIA)[A-Z0-9]{16}",
        r"AIza[\w-]{30,}",
        r"(?:ya29|SG)\.[\w.-]{30,}",
        r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
        r"\d{8,10}:AA[\w-]{30,}",
    ]
)
_PASSWORD = (
    r"pass(?:word|wd|phrase|code|wort)|pwd|kennwort|wachtwoord|contraseña|mot de passe|密码|密碼|パスワード|비밀번호"
)
_KEY = r"(?:api|access|secret|private|account)[ _-]?(?:key|token)|client[ _-]?secret"
_NOT_A_VALUE = (
    r"(?:not|no|none|too|very|so|the|an?|in|on|at|still|now|also|being|wrong|incorrect|invalid|expired|expiring|weak"
    r"|strong|good|bad|fine|safe|secure|required|missing|empty|stored|saved|correct|reset|changed|revoked|long|short"
    r"|same|different|what|working|zu|nicht|falsch)\b"
)
_MIXED = r"(?=\S{5})(?=\S{0,40}\d)(?=\S{0,40}[a-z])"  # Letters with digits are no ordinary word.
_QUOTED = r"""(?:"[^"\n]{1,200}"|'[^'\n]{1,200}'|`[^`\n]{1,200}`|“[^”\n]{1,200}”)"""
# Up to the next space or script without spaces, less a closing comma, stop or semicolon.
_BARE = r"[^\s\u2e80-\uffef]*[^\s\u2e80-\uffef,.;]"
_IS = r"(?:(?: (?:for|to|of|on|at|für)(?: [\w.@'-]{1,40}){1,3}?)? (?:is|was|ist|lautet|es|è|est)(?: now)?:? +)"
_EQUALS = r"""(?:["']?[ \t]{0,8}(?:=>|[:=：])[ \t]{0,8})"""

# Each pattern comes with words of which a text must hold one, since most hold none. Group 1 is kept.
_SECRETS = [
    (hints, re.compile(pattern))
    for hints, pattern in [
        (("private key",), r"(?s)()-----BEGIN [A-Z ]{0,40}PRIVATE KEY.*?(?:-----END [A-Z ]{0,60}-----|\Z)"),
        (("://",), r"(://)[^\s/:@]{0,200}:[^\s/]{1,200}(?=@)"),
        (("hooks",), r"(hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/)[\w/-]+"),
        (("bearer ", "basic "), r"(?i)(\bbearer |\bauthorization: ?basic )(?=[a-z]{0,200}[\d=_.-]\S)[\w.~+/=-]{12,}"),
        (("-", "_", "akia", "asia", "aiza", "eyj", ":aa", "ya29", "sg."), rf"(?a)()(?<![\w-])(?:{_TOKEN})"),
        (
            ("pass", "pwd", "kennwort", "wachtwoord", "contraseña", "密", "パス", "비밀"),
            rf"(?i)((?:{_PASSWORD})(?:(?:{_EQUALS}|{_IS}|'s )(?!{_NOT_A_VALUE})| ?[是为は는] ?| (?:to )?{_MIXED}))"
            rf"(?:{_QUOTED}|{_BARE})",
        ),
        (
            ("secret", "token", "key"),
            rf"(?i)((?:{_KEY})(?:{_EQUALS}|{_IS})(?!{_NOT_A_VALUE})"
            rf"|(?:secret|token)(?:=|(?:{_EQUALS}|{_IS})(?={_MIXED}|\S{{20}})))(?=\S{{8}})(?:{_QUOTED}|{_BARE})",
        ),
        (("pin",), rf"(?i)(\bpin(?: code| number)?(?:{_EQUALS}|{_IS}))\d{{4,8}}\b"),
    ]
]
_BY_HINT = [(hint, pattern) for hints, pattern in _SECRETS for hint in hints]


def redact(text: str) -> str:
    lower = text.lower()
    if "<private" in lower:
        text = _without_private_spans(text)
    for pattern in dict.fromkeys([pattern for hint, pattern in _BY_HINT if hint in lower]):
        text = pattern.sub(rf"\1{REDACTED}", text)
    return text


def _without_private_spans(text: str) -> str:
    """Spans may nest, and one that is never closed runs to the end."""
    kept, depth, start = [], 0, 0
    for tag in _PRIVATE_TAG.finditer(text):
        if not tag[1]:
            if depth == 0:
                kept += [text[start : tag.start()], REDACTED]
            depth += 1
        elif depth:
            depth -= 1
            start = tag.end()
    return "".join(kept) + ("" if depth else text[start:])
