"""What each classifier learns from: texts, each with the classes that it may belong to."""

import random
import re
from functools import cache

from recall.search import classifier, query
from recall.store import passages
from recall.text import sentences
from tests.training import corpus, forgetting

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
    for statement, request in corpus.rows("secrets"):
        yield statement, {"telling", "personal", "general"}
        yield request, {"forget_topic"}
    yield from ((each.asking, {"forget_last", "forget_topic"}) for each in corpus.episodes() if each.asking)
    yield from ((text, PAST if past else others) for text, past in corpus.intent("intent/*.txt"))
    for statement, *requests in corpus.rows("bearings")[::3]:  # All of them would make every request seem personal.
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


def _run_ons():
    """People bury what lasts in a longer sentence. So each line is also joined to a lesser one of its language."""
    chance, passing = random.Random(0), {"order", "question", "passing"}
    for rows in corpus.by_language("sentences"):
        rows = [row for row in rows if not corpus.held_out(row[1])]
        lesser = {False: [text for label, text in rows if label in passing]}
        lesser[True] = lesser[False] + [text for label, text in rows if label == "fact"]
        for label, text in rows:
            if label in LASTING | passing and (others := lesser[label in ("instruction", "constraint", "name")]):
                first, second = chance.sample([text, chance.choice(others)], 2)
                joined = first.rstrip(".?!。？") + chance.choice([", ", " "]) + second[0].lower() + second[1:]
                yield joined, passing if label in passing else {label}


def for_sentences():
    yield from ((text, {label}) for label, text in corpus.rows("sentences", 1))
    yield from _run_ons()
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


def _own_sentences(history):
    texts = [message["text"] for message in history.messages if message["role"] == "user"]
    return [text[start:stop] for text in texts for start, stop in sentences.spans(text)]


def people_say():
    return {text for history in _fitted_histories() for text in _own_sentences(history)}


def for_asking_words():
    """Requests that name no topic, and statements of every topic."""
    told = [row[0] for row in corpus.rows("bearings") + corpus.rows("secrets")]
    told += [text for label, text in corpus.rows("sentences", 1) if label in LASTING]
    return [text for label, text in corpus.rows("messages", 1) if label == "forget_last"], told


def for_bridge():
    """Statements, each with a message that needs it. Those of the histories are more like life, and count twice."""
    yield from (
        (told, asked) for told, *requests in corpus.rows("bearings") + corpus.rows("secrets") for asked in requests
    )
    yield from ((each.secrets[0], each.request) for each in corpus.episodes() if each.secrets and each.sessions[1:])
    for history in _fitted_histories():
        said, speakers = (
            _own_sentences(history),
            {passages.speaker_code(each["speaker"] or "") for each in history.messages},
        )
        for question in history.questions:
            if question["kind"] not in ("resume", "overview", "followup"):
                asked = query.in_first_person(
                    question["question"], list(query.names_in(question["question"], speakers - {0}))
                )
                for string in question.get("expect", ()):
                    yield from [(text, asked) for text in said if string in text][:1] * 2


def for_change_bridge():
    yield from (row[1:] for row in corpus.rows("pairs") for _ in range(2 if row[0] == "replaces" else 1))
    for history in _fitted_histories():
        said = _own_sentences(history)
        for question in (each for each in history.questions if each["stale"]):
            pair = [
                next((text for text in said if each in text), None)
                for each in (question["stale"], *question["expect"][:1])
            ]
            yield from [pair] * 3 * all(pair)


OF = {
    classifier.MESSAGES: for_messages,
    classifier.SENTENCES: for_sentences,
    classifier.CHANGES: for_changes,
    classifier.FORGETTING: forgetting.examples,
}
