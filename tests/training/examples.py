"""What each classifier learns from: texts, each with the classes that it may belong to."""

import re
from functools import cache

from recall.search import classifier
from recall.text import sentences
from tests.training import corpus

LASTING = {"instruction", "constraint", "name", "identity", "fact"}
FLEETING = {"order", "question", "passing", "chat"}
PAST = {"recall", "list", "overview", "resume"}
# Most of what people say belongs in no profile. So the histories' other sentences are counterexamples, but for these.
_STANDING = re.compile(
    r"(?i)allerg|intoleran|diabet|vegan|vegetarian|halal|kosher|coeliac|celiac|sober|pregnan|wheelchair|call me|"
    r"\b(?:i'?m|am|name is|name's|it's) (?-i:[A-Z])|from now|going forward|answers|replies"
)
_ASKED = {
    **dict.fromkeys(("direct", "when", "code", "foreign", "absent", "newtopic"), frozenset({"recall", "list"})),
    **dict.fromkeys(("changed", "typo"), frozenset({"recall", "personal"})),
    **dict.fromkeys(("sideways", "safety"), frozenset({"personal"})),
    **{kind: {kind} for kind in ("list", "overview", "resume")},
    "followup": {"leaning"},
    "quiet": {"chat", "general"},
}


def _fitted_histories():
    return [history for history in corpus.histories() if not history.held_out]


@cache
def history_sentences():
    texts = [message["text"] for history in corpus.histories() for message in history.messages]
    return {text[start:stop] for text in texts for start, stop in sentences.spans(text)}


def for_messages():
    others = set(classifier.MESSAGES.classes) - PAST
    yield from ((text, {label}) for label, text in corpus.rows("messages", 1))
    yield from ((text, PAST if past else others) for text, past in corpus.intent("intent/*.txt"))
    for statement, *requests in corpus.rows("bearings"):
        yield statement, {"telling", "personal"}
        yield from ((text, {"personal", "recall"}) for text in requests)
    for label, text in corpus.rows("sentences", 1):
        if label in ("instruction", "withdrawal"):  # "Stop using emojis" asks for nothing to be forgotten.
            yield text, {"telling", "forget_figure", "correction"}
        elif label in LASTING | {"chat"}:
            yield text, {"chat"} if label == "chat" else {"telling", "personal"}
    for history in _fitted_histories():
        yield from ((each["question"], _ASKED[each["kind"]]) for each in history.questions if each["kind"] in _ASKED)
        replies = [each["text"] for each in history.messages if each["role"] == "assistant"]
        yield from ((text, {"answer", "chat"}) for text in replies[::2])


def for_sentences():
    yield from ((text, {label}) for label, text in corpus.rows("sentences", 1))
    for label, text in corpus.rows("messages", 1):
        if label in PAST | {"chat", "general", "leaning", "forget_last", "unknown"}:
            yield text, FLEETING | ({"other"} if label == "unknown" else set())
    yield from ((text, FLEETING) for text, past in corpus.intent("intent/*.txt") if past and corpus.held_out(text, 3))
    for statement, request, *_ in corpus.rows("bearings"):
        yield statement, LASTING
        yield request, FLEETING
    for label, earlier, later in corpus.rows("pairs"):
        yield earlier, LASTING
        yield later, LASTING | ({"withdrawal"} if label == "replaces" else set())
    for history in _fitted_histories():
        wanted = {each["expect"][0]: each["kind"] for each in history.questions if each.get("expect")}
        profiled = [each for each in history.questions if each["kind"] in ("standing", "safety", "overview")]
        standing = [string for each in profiled for string in each["expect"]]
        for message in history.messages:
            for start, stop in sentences.spans(message["text"]):
                text = message["text"][start:stop]
                kinds = {kind for string, kind in wanted.items() if string in text} - {"resume"}
                if message["role"] == "assistant":
                    if corpus.held_out(f"{text} reply", 4):
                        yield text, FLEETING | {"other", "fact"}
                elif "standing" in kinds:
                    yield text, {"instruction"}
                elif not (_STANDING.search(text) or any(string in message["text"] for string in standing)):
                    yield text, {"identity", "fact"} | (set() if kinds else FLEETING | {"unreal", "other"})
                elif kinds:
                    yield text, LASTING


def for_changes():
    for label, earlier, later in corpus.rows("pairs"):
        yield earlier, {"same"}
        yield later, {"change" if label == "replaces" else "same"}
    for label, text in corpus.rows("sentences", 1):
        if label in ("withdrawal", "order", "question", "chat", "passing"):
            yield text, {"change" if label == "withdrawal" else "same"}
    yield from ((text, {"change"}) for label, text in corpus.rows("messages", 1) if label == "correction")


OF = {classifier.MESSAGES: for_messages, classifier.SENTENCES: for_sentences, classifier.CHANGES: for_changes}
