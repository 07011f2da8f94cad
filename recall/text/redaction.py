"""Removes what must reach no table, index or log: private spans and secrets."""

import re

from recall.text import cards, passphrases

REDACTED = "[REDACTED]"

_PRIVATE_TAG = re.compile(r"<(/?)private\s*>", re.IGNORECASE)
_TOKEN = "|".join(
    [
        r"sk-(?=[\w-]{0,200}[\dA-Z])[\w-]{16,}",
        r"[sr]k_(?:live|test)_\w{12,}",
        r"(?:gh[pousr]|github_pat|whsec|gsk|dop_v1|shpat|mck)_(?=\w{0,200}[\dA-Z])[\w-]{20,}",
        r"(?:glpat|xox[abeprs]|xapp|tskey|GOCSPX|AGE-SECRET-KEY)-(?=[\w-]{0,200}[\dA-Z])[\w-]{10,}",
        r"(?:hf_|npm_|xai-|pypi-)(?=[\w-]{0,200}[\dA-Z])[^\W_]{16}[\w-]*",
        r"(?:AKIA|ASIA)[A-Z0-9]{16}",
        r"AIza[\w-]{30,}",
        r"(?:ya29|SG)\.[\w.-]{30,}",
        r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
        r"\d{8,10}:AA[\w-]{30,}",
    ]
)
_WORD_START = r"(?<![\w-](?<!\\n)(?<!%\w\w)(?<!/bot))"  # Also after an escape, and in Telegram's URLs.

# What names a secret.
PASSWORD = (
    r"pass(?:word|wd|phrase|code|wort)|pwd(?![:=] ?/)|kennwort|wachtwoord|contraseña|mot de passe|\bsenha|пароль"
    r"|密码|密碼|パスワード|비밀번호"
)
KEY = r"(?:api|access|secret|private|account)[ _-]?(?:key|token)(?:_base)?|client[ _-]?secret"

# What comes between the name and the value. Quotes and Markdown may close the name.
_WHICH = r"(?: (?:for|to|of|on|at|für)(?: [\w.@'-]{1,40}){1,3}?| \([^()\n]{1,40}\))?"
_SIGN = r"""(?>[\\"'*]{0,3}[^\S\n]{0,8}(?::=|=>|={1,3}|[:：])(?:\*\*(?=\s))?[^\S\n]{0,40})"""
_IS = r"(?>\s(?:is|was|ist|lautet|es|è|é|est)(?: (?:now|just|still|actually|currently|probably))?:?[^\S\n]{1,8})"
_SAYS = rf"(?:{_WHICH}(?:{_SIGN}|{_IS}))"
# Ordinary words follow these too, so the value has to look like a secret.
_NEAR = rf"s?(?:{_SAYS}\n\s{{0,16}}(?:```\w*\n)?|{_SAYS}|(?: to| are| [-–|→]|`:) |[ \t>])"
_ARGUMENTS = r"(?:(?: \\\n *+| )[^\s|;&]{1,300}+){0,12}?(?: \\\n *+| )"  # Of a command, before the one that matters.

# The value.
_NOT_A_VALUE = rf"(?:{'|'.join(sorted(passphrases.DESCRIBING))})[.,;:!?)]{{0,3}}(?!\S)"
_MIXED = r"(?=\S{5})(?=\S{0,40}\d)(?=\S{0,40}[a-z])"  # Letters with digits are no ordinary word.
_RANDOM = r"(?=[\w+/=%.~-]{16})(?=[\w+/=%.~-]{0,40}\d)(?=[\w+/=%.~-]{0,40}[^\W_]{12})"
_QUOTED = r"""(?:"[^"\n]{1,200}"|'[^'\n]{1,200}'|`[^`\n]{1,200}`|[“„][^“”\n]{1,200}[“”])"""
# Up to the next space or script without spaces, less a closing comma, stop or semicolon.
_BARE = r"[^\s\u2e80-\uffef]*[^\s\u2e80-\uffef,.;]"
_VALUE = rf"(?!\[REDACTED])(?:{_QUOTED}|{_BARE})"

_PASSWORD_HINTS = ("pass", "pw", "kennwort", "wachtwoord", "contraseña", "senha", "пароль", "密", "パス", "비밀")
_TOLD = re.compile(rf"(?i)(?:{PASSWORD}|(?:seed|recovery) phrase)(?:{_SIGN}|{_WHICH}{_IS}|['’]s )(?=({_VALUE}))")
_ID_NAME = r"\bssn|social security|\bsocial insurance|national insurance|\bni number|sozialversicherungsnummer"

# Each pattern comes with words of which a text must hold one, since most hold none. Group 1 is kept.
_SECRETS = [
    (hints, re.compile(pattern))
    for hints, pattern in [
        (("private key",), r"(?s)()-----BEGIN [A-Z ]{0,40}PRIVATE KEY.*?(?:-----END [A-Z ]{0,60}-----|\Z)"),
        (
            ("://",),
            r"""(://)(?:[^\s/:@[]{0,200}:(?!\d{1,5}[/?#])(?:[^\s/]{1,200}|[^\s@"]{1,200})|[^\W_]{20,200})(?=@)""",
        ),
        (("://",), rf"(?i)([?&](?:key|sig|(?:x-\w{{1,8}}-)?signature)=){_RANDOM}[\w+/=%.~-]+"),
        (("hooks",), r"(hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/)[\w/-]+"),
        (
            ("bearer", "authorization"),
            rf"(?i)(\bbearer[ \t]|\bauthorization{_SIGN}[\"']?(?:basic |token |bot |{_RANDOM}))"
            r"(?=[a-z]{0,200}[\d=_.-]\S)[\w.~+/=-]{12,}",
        ),
        (("cookie:",), r"""(?i)(\bcookie: ?)[\w.-]{1,60}=[^\s;"']*(?:; ?[\w.-]{1,60}=[^\s;"']*)*"""),
        (
            ("curl ", "mysql", "sshpass"),
            rf"(\bcurl{_ARGUMENTS}(?:-u|--user)[ =][^\s:]{{1,200}}:|\bmysql\w*{_ARGUMENTS}-p(?!\d{{4}}:)"
            rf"|\bsshpass -p ?+){_VALUE}",
        ),
        (("-", "_", "akia", "asia", "aiza", "eyj", ":aa", "ya29", "sg."), rf"(?a)(){_WORD_START}(?:{_TOKEN})"),
        (
            _PASSWORD_HINTS,
            rf"(?i)((?:{PASSWORD})(?: ?[是为は는] ?+|{_NEAR}{_MIXED})"
            rf"|(?-i:_PASS|_PW){_SIGN}|(?<![a-z])(?:pass|pw){_SIGN}{_MIXED}){_VALUE}",
        ),
        (
            ("secret", "token", "key"),
            rf"(?i)((?:{KEY})(?:(?:{_SIGN}|{_WHICH}{_IS})(?!{_NOT_A_VALUE})|{_NEAR}{_MIXED})"
            rf"|(?:secret|token)(?:=(?!=)|{_SAYS}(?={_MIXED}|\S{{20}})|{_NEAR}{_RANDOM})"
            rf"|(?-i:(?<!PUBLIC)_KEY){_SIGN}(?=[\"']?{_RANDOM}))(?=\S{{8}}){_VALUE}",
        ),
        (("pin",), rf"(?i)(\bpin(?: code| number)?{_SAYS})\d{{4,8}}\b"),
        (("cv", "security code"), rf"(?i)(\b(?:cv[vc]2?|security code)(?: code| number)?(?:{_SAYS}| ))\d{{3,4}}\b"),
        (
            ("ssn", "social", "insurance", "ni number", "sozialv"),
            rf"(?i)((?:{_ID_NAME})(?: number| no\.?| ?#)?(?:{_SAYS}|['’]s |,? ))"
            r"(?=(?:\D{0,3}\d){6})(?:(?-i:[A-Z]{2}) ?)?\d(?:[ -]?\d|[ ]?[a-z] ?\d){5,12}(?: ?(?-i:[A-D])\b)?",
        ),
    ]
]
_BY_HINT = [(hint, pattern) for hints, pattern in _SECRETS for hint in hints]


def redact(text: str) -> str:
    """Redacting the result changes nothing, so that a repeat is still a repeat and an export reads back the same."""
    for _ in range(4):  # One pass may lay bare what another pattern looks for.
        before, lower = text, text.lower()
        if "<private" in lower:
            text = _without_private_spans(text)
        if any(hint in lower for hint in (*_PASSWORD_HINTS, " phrase")):
            text = _without_told_passwords(text)
        text = cards.replace(text, REDACTED)
        for pattern in dict.fromkeys([pattern for hint, pattern in _BY_HINT if hint in lower]):
            text = pattern.sub(rf"\1{REDACTED}", text)
        if text == before:
            break
    return text


def _without_told_passwords(text: str) -> str:
    """What follows "the password is", to the end of its clause, unless that is a remark about it."""
    kept, start = [], 0
    for told in _TOLD.finditer(text):
        if told.end() < start:
            continue
        quoted = told[1][0] in "\"'`“„" or "=" in told[0]
        words = ([] if quoted else passphrases.phrase_at(text, told.end())) or [told[1]]
        if not passphrases.is_remark(words):
            kept += [text[start : told.end()], REDACTED]
            start = told.end() + len(" ".join(words))
    return "".join(kept) + text[start:]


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
