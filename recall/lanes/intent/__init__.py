"""Does a message ask about the past? Decided by grammar rules, the same for every language in `languages/`."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

from recall.lanes.findings import Intent
from recall.lanes.intent import names
from recall.lanes.intent.grammar import Grammar, grammars_for

# People put their question before or after what they paste, so only the two ends of a long message are read.
HEAD_CHARS, TAIL_CHARS = 300, 500
HEAD_SENTENCES, TAIL_SENTENCES = 4, 8

NOT_ASKED = "It neither asks a question nor refers to an earlier conversation."
NOT_THE_PAST = "It asks nothing about the past, the user or someone they know."
NO_MEMORY_NEEDED = "It asks for advice, help or the present state of something."

_CODE = re.compile(r"```.*?```", re.DOTALL)
_QUOTED = re.compile(r'"[^"\n]{1,200}"|“[^“”\n]{1,200}”|„[^„“\n]{1,200}“|[«「『《][^»」』》\n]{1,200}[»」』》]')
_SENTENCE = re.compile(r"(?:[^.!?。\n]|(?<=\d)\.|\.(?=\w))+[.!?。]*")
_CLAUSE = re.compile(r"[,;:](?!\d)|\s[-–]\s|[—¿]")
_WORD_EDGE = "0-9a-zß-ɏа-я"


def detect(text: str, phrases: Sequence[str] = ()) -> Intent:
    text = text.strip()
    if len(text) > HEAD_CHARS + TAIL_CHARS:
        text = f"{text[:HEAD_CHARS]}\n{text[-TAIL_CHARS:]}"
    text = _plain(text)
    if phrases and _any_of(tuple(phrases)).search(" ".join(text.casefold().split())):
        return Intent(True, "It holds one of this agent's recall phrases.")
    text = _own_words(text)
    sentences = [sentence.strip() for sentence in _SENTENCE.findall(text)]
    del sentences[HEAD_SENTENCES:-TAIL_SENTENCES]
    verdict = Intent(False, NOT_ASKED)
    for grammar in grammars_for(sentences):
        for intent in _readings(grammar, sentences):
            if intent.found:
                return Intent(True, f"{intent.why} ({grammar.name}).")
            verdict = intent
    return verdict


def _readings(grammar: Grammar, sentences: list[str]) -> Iterator[Intent]:
    """What each clause suggests. A past tense counts only in the question itself, or where that points at it."""
    tidied = [grammar.tidy(sentence) for sentence in sentences]
    if grammar.finds("quoting", tidied[0].lower()):
        return
    for number, sentence in enumerate(tidied):
        if grammar.finds("reference", sentence.lower()):
            yield Intent(True, "It refers to an earlier conversation")
        clauses = [clause.strip() for clause in _CLAUSE.split(sentence)]
        for written in clauses:
            clause = written.lower()
            if not (clause.endswith("?") or grammar.finds("question", clause)):
                continue
            if grammar.finds("no_memory", clause):
                yield Intent(False, NO_MEMORY_NEEDED)
            elif grammar.finds("person", names.marked(written, grammar.capitalises_nouns)):
                yield Intent(True, "It asks about a person by their given name")
            elif grammar.finds("at_hand", clause):
                yield Intent(False, NO_MEMORY_NEEDED)
            elif grammar.finds("past", clause):
                yield Intent(True, "It asks about something that was done or said before")
            elif grammar.finds("own", clause):
                yield Intent(True, "It asks for a fact about the user that only they could have told")
            elif grammar.finds("follow_up", clause) and any(
                grammar.finds("story", told.lower()) for told in tidied[max(number - 2, 0) : number + 1]
            ):
                yield Intent(True, "It tells of something about the user and asks to have it completed or confirmed")
            else:
                yield Intent(False, NOT_THE_PAST)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("’", "'").replace("`s ", "'s ").replace("、", ",")


def _own_words(text: str) -> str:
    """Without code, and without titles and quotations, unless the whole message is in quotes."""
    text = _CODE.sub("\n", text)
    outside = _QUOTED.sub(" that ", text)
    return (text.strip('"“”„«»「」') if outside.strip(" .?") == "that" else outside).strip()


@lru_cache(maxsize=64)
def _any_of(phrases: tuple[str, ...]) -> re.Pattern[str]:
    def whole(phrase: str) -> str:
        before = f"(?<![{_WORD_EDGE}].)" if re.match(f"[{_WORD_EDGE}]", phrase) else ""
        after = f"(?![{_WORD_EDGE}])" if re.match(f"[{_WORD_EDGE}]", phrase[-1]) else ""
        # The check of the left edge comes second, so that the search can skip ahead by first letters.
        return re.escape(phrase[0]) + before + re.escape(phrase[1:]) + after

    folded = (" ".join(_plain(phrase).casefold().split()) for phrase in phrases)
    return re.compile("|".join(whole(phrase) for phrase in folded if phrase) or "(?!)")
