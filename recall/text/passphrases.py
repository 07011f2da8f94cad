"""Telling a password made of ordinary words from a remark about one: "correct horse battery", "correct but old"."""

import re


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# What a remark about a password starts with.
DESCRIBING = _set("""
    not no none too very so the a an in on at also being wrong incorrect invalid expired expiring weak strong good bad
    fine safe secure insecure required missing empty stored saved correct reset changed revoked long short same
    different what working hard easy something leaked sent hashed encrypted case-sensitive case str string annoying
    terrible awful old new secret private simple complex complicated difficult impossible about like only always never
    really quite pretty way kind somewhere under written gone lost due up out my his her their our your that this
    optional blank ok okay right important compromised random unique ridiculous stupid
    zu nicht falsch abgelaufen sehr muy demasiado incorrecta trop incorrect
""")
# What holds a sentence together. A passphrase seldom has any after its first word.
_JOINING = _set("""
    to for than as of in on at by with from about and but or because since when if that which it its i you we they me
    my your our the a an is are was be been not no too very so anymore again now yet enough still really sensitive
    know remember have has do did don't dont can't cant will would please thanks one any some there here up out
    und aber zu nicht ich es y pero que de et mais pas
""")
_NO_ANSWERS = _set("""
    yes yeah yep nope nah sure thanks thx sorry wait hmm why which how where who huh what idk dunno forgot forgotten
    i i'm im i'd i'll i've we you can could let let's lets never nevermind skip cancel stop later hold hang just one
    don't dont can't rather ask use check look try go there it help done got hi hello hey bye unknown
    nein ja danke keine weiß no sí gracias non oui merci нет да не
""")
_NEVER_FIRST = _set("not no too very so in on at also being what something really quite always never only nicht zu")
_DESCRIBING_ENDING = re.compile(r"[a-z]{3,}(?:ing|ed|ble|ous|ful|less|ly)")
_NEXT_CLAUSE = re.compile(
    r"(?i) (?:(?:and|but|so|or|und|aber) (?:my|the|i|its?|your?|our|we|they|their|his|her|user\w*|mein\w*)"
    r"|for (?:my|the|our|your|now)|please|thanks|btw|by the way|if|because|in case|[-–—]|\()(?!\w)"
)
_CLAUSE = re.compile(r"[^\s,.;!?\u2e80-\uffef]{1,40}(?: [^\s,.;!?\u2e80-\uffef]{1,40}){1,23}(?![^\s,.;!?])")


def is_remark(words: list[str], *, alone: bool = False) -> bool:
    """Whether these words speak about a password. `alone` says that they are a whole answer to a request for it."""
    first, *rest = (word.lower().replace("’", "'").strip(".,;:!?)") for word in words)
    joined = not _JOINING.isdisjoint(rest)
    if alone and (first in _NO_ANSWERS or words[-1].endswith(("?", "？")) or len(_JOINING.intersection(rest)) > 1):
        return True
    if first in DESCRIBING:
        return joined or len(rest) < 3 or first in _NEVER_FIRST
    return bool(_DESCRIBING_ENDING.fullmatch(first)) and bool(rest) and (joined or rest[0] in DESCRIBING)


def phrase_at(text: str, start: int) -> list[str]:
    """The words from `start` to the end of their clause, if there are several."""
    if not (clause := _CLAUSE.match(text, start)):
        return []
    words = _NEXT_CLAUSE.split(clause[0], 1)[0].split(" ")
    if not words[0].replace("-", "").isalpha():  # It looks like a password by itself, so plain talk may follow.
        words = words if len(words) > 2 and (_JOINING | _NO_ANSWERS).isdisjoint(map(str.lower, words)) else []
    return words if len(words) > 1 else []
