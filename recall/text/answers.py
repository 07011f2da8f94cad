"""Secrets that only the message before gives away: a bare answer to "What is the password?", or its repetition."""

import re

from recall.text.commands import is_command
from recall.text.passphrases import is_remark
from recall.text.redaction import KEY, PASSWORD, REDACTED
from recall.text.sentences import spans

ENDING = 400  # So much of the message before is read.
_SHORT, _BARE = 200, 40
_SECRET = re.compile(
    rf"(?i)(?P<phrase>{PASSWORD})|{KEY}|\b(?:token|pin|cvv|cvc|ssn|social security|security code|card number)\b"
)
_REQUEST = re.compile(
    r"(?i)\b(?:what(?:['’]?s| is| was)|which|enter|type|send|paste|give|tell|share|provide|need|have|confirm"
    r"|wie (?:lautet|ist)|was ist|cu[aá]l es|quel(?:le)? est|qual (?:é|è)|wat is|какой)\b|^\W*(?:and )?(?:the|your) "
    r"|是什么|是多少|请输入|は何|教えて|뭐|알려"
)
# "Which password manager?" and "What is a token?" ask for none.
_ABOUT_SECRETS = re.compile(
    rf"(?i)(?:{PASSWORD}|token|pin|key)s?[ -](?:manager|polic|reset|rule|hash|field|limit|count|length|header|name)"
    rf"|\b(?:is|['’]s) an? |\b(?:never|not|don['’]t)\b"
)
_LEAD = re.compile(
    r"(?i)(?:(?:sure|ok|okay|yes|yeah|oh|um|try|here(?: you go| it is)?|i think|it(?:['’]?s| is| should be)|that['’]s"
    r"|(?:es|das) ist|c['’]est|es)[ ,:!.]+){0,3}"
)
_CLAUSE = re.compile(r"[^\n]+?(?=[,.;]?(?:\n|$)|[,.;!] )")
_CODE_LIKE = re.compile(r"(?<![\w-])(?=[^\s.,;]{6})(?=[^\s.,;]{0,60}\d)(?=[^\s.,;]{0,60}[^\W\d])\w[^\s.,;*`\"')]*")
_SET_OFF = re.compile(r'(?<=`)[^`\s][^`\n]{3,100}(?=`)|(?<=["“])[^"”\s][^"”\n]{3,100}(?=["”])')


def without_asked_secret(text: str, before: str, *, reply: bool) -> str:
    if reply and len(text) <= 2 * _SHORT and _gave_password(before):
        # The secret is no longer known, so whatever looks like it in a short acknowledgement goes.
        for pattern in (_SET_OFF, _CODE_LIKE):
            text = pattern.sub(lambda found: found[0] if found[0] in before else REDACTED, text)
    if len(text) > _SHORT or REDACTED in text or is_command(text) or not (asked := _asked_for(before)):
        return text
    lead = _LEAD.match(text)
    if not (answer := _CLAUSE.match(text, lead.end() if lead else 0)):
        return text
    words = answer[0].split()
    if len(words) > 1 and is_remark(words, alone=True):
        return _CODE_LIKE.sub(REDACTED, text)
    if is_remark(words, alone=True) or not (asked["phrase"] or any(map(str.isdigit, answer[0]))):
        return text
    return text[: answer.start()] + REDACTED + text[answer.end() :]


def _gave_password(message: str) -> bool:
    named = len(message) <= _SHORT and (name := _SECRET.search(message)) and name["phrase"]
    return REDACTED in message and bool(named or len(message) <= _BARE)


def _asked_for(question: str) -> re.Match[str] | None:
    """The name of the secret that a message ends by asking for."""
    if not _SECRET.search(ending := question[-ENDING:]):
        return None
    for sentence in (ending[start:stop] for start, stop in spans(ending)[-2:]):
        if (name := _SECRET.search(sentence)) and not (_ABOUT_SECRETS.search(sentence) or REDACTED in sentence):
            brief_question = sentence.endswith(("?", "？")) and len(sentence.split()) <= 3
            if brief_question or _REQUEST.search(sentence):
                return name
    return None
