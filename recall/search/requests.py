"""Reading a request to forget: whether a message is one, and what it points at."""

import re
from itertools import filterfalse
from typing import NamedTuple

from recall.search import fitted, wants
from recall.search.classifier import bucket
from recall.text import repeats, sentences

HINT, ASKED = 0.05, 0.55  # By wording alone, the chance that is worth an embedding; and the one that is acted on.
NAMES = 0.1  # From this chance on, it may name what is to go.
TELLS = 0.7  # The chance from which a clause tells something new.
_CLAUSES = 8  # Each takes an embedding.
_LONGEST = 4000  # A longer message is read by its ends.

# The opposite wish has nearly the same words and the same vector, and mistaking it would be the worst error.
_TO_KEEP = re.compile(
    r"(?i)\b(?:not|don['’]?t|never)(?: ever)? (?:forget|delete|erase)\b|\bvergiss (?:\w+ ){0,2}nicht\b|\bn['’]oublie"
    r"|^\W*(?:please )?(?:remember|save|keep in mind)\b(?!.*\b(?:forget|delete|erase)\b)|\bno (?:lo |te )?olvides"
    r"|\bnon dimentic|\bnão (?:se )?esque|\bне забу|别忘|不要忘|忘れないで|잊지 ?마"
)
# Orders that can mean nothing else. Beside a reason or a secret, the classifier often misses them.
_TAKE = r"(?:forget|erase|delete|wipe|scrub|remove|strike|clear)"
_ENDS = r"(?: please| pls| ok| though| either)?(?= ?[,.:;!?]|$| but | about )"
_PLAIN = re.compile(
    r"(?i)(?:^|[.,;!?] | but | so )(?:(?:actually|oops|wait|sorry|no|ok|oh|and|please|pls|kindly|just"
    r"|(?:can|could|would) (?:you|u)|i(?: want| need|['’]d like) you to) )*(?:"
    rf"{_TAKE} (?:about )?(?:(?:what|everything|anything|all|that) )*"
    r"i(?:['’]ve)? (?:just |ever )?(?:said|told|mentioned)"
    rf"|{_TAKE} (?:[^\s.,]+ ){{0,8}}(?:from|out of) your memory"
    r"|forget (?:where|who) i |(?:please|pls|kindly) forget (?:about )?(?:my|our|the|that i)\b"
    rf"|(?:forget|(?:do not|don['’]?t) (?:remember|store|save|keep)) (?:any of )?th(?:at|is){_ENDS})"
)
_LOOKS_BACK = re.compile(
    r"(?i)\b(?:i just (?:said|told|sent|wrote)|that was|have (?:said|told|sent)|wrong chat|(?:last|previous) message"
    r"|eben|gerade|acabo de|viens de|appena)\b|только что|刚才|刚刚|さっき|今の|방금"
)
_THIS_BUT = re.compile(r"(?i)\b(?:this|das nicht|esto|ça|isso|это)(?::|,? (?:but|aber|pero|mais|mas|но))\s")
_CLAUSE_END = re.compile(r"[,:;.!?]\s|[，、：。\n]|\s(?:but|[-–—])\s")


class Topic(NamedTuple):
    words: str
    terms: frozenset[str]  # Less those that only ask.


class Asking(NamedTuple):
    topics: list[Topic]  # What it names, by the clause that asks and then by all of it.
    looks_back: bool  # Whether it mainly means what was just said.
    holds_secret: bool  # As in "Don't keep this, but I am leaving".


def to_forget(text: str) -> Asking | None:
    ends = _own_ends(text)
    for words in filterfalse(_TO_KEEP.search, ends):
        plain = len(words) <= sentences.LONGEST and '"' not in words and _PLAIN.search(words)
        if plain or (_chance(wants.of(words, None)) > HINT and _chance(wants.read(words)) >= ASKED):
            # A reason beside the topic would lead astray. But the topic may also stand apart: "About Tom? Forget it."
            whole = ends[0] if len(text) <= sentences.LONGEST else words
            naming = dict.fromkeys([max(_clauses(words), key=_asks), words, whole])
            named = {topic: wants.read(topic.words) for topic in map(_topic, naming) if topic.terms}
            topics = [topic for topic, chances in named.items() if chances.forget_topic > NAMES]
            looks_back = not topics or all(chances.forget_last > chances.forget_topic / 2 for chances in named.values())
            return Asking(topics, looks_back, looks_back and _holds_secret(text))
    return None


def _topic(words: str) -> Topic:
    asks = fitted.wording()["only asks"]
    return Topic(words, frozenset(term for term in repeats.terms(words) if not asks[bucket(term)]))


def _clauses(text: str) -> list[str]:
    return [each for each in _CLAUSE_END.split(text[:_LONGEST]) if each.strip()][:_CLAUSES] or [text]


def _asks(clause: str) -> float:
    chances = wants.read(clause)
    return _chance(chances) + chances.forget_topic


def _own_ends(text: str) -> list[str]:
    """The whole message, then the sentence at either end of it, unless that is quoted."""
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 2]}\n{text[-_LONGEST // 2 :]}"
    if len(spans := sentences.spans(text)) < 2:
        return [text]
    ends = [spans[0], spans[-1]]
    return [
        text,
        *(text[a:b] for (a, b), quoted in zip(ends, sentences.foreign(text, ends), strict=True) if not quoted),
    ]


def _chance(chances: wants.Wants) -> float:
    return chances.forget_last + chances.forget_topic


def _holds_secret(text: str) -> bool:
    """What is told before the request is the secret. What follows it in a new sentence is mostly the reason."""
    if len(text) > _LONGEST or _THIS_BUT.search(text):
        return True
    if _LOOKS_BACK.search(text):
        return False
    first, *rest = (text[start:stop] for start, stop in sentences.spans(text))
    clauses = filter(repeats.terms, _clauses("\n".join([first, *rest[:-1]])))
    return any(wants.read(each).telling > TELLS for each in clauses if each != text)
