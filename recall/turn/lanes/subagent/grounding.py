"""Decides what may be injected of a model's answer: only what the memories that it read bear out."""

import html
import re
import unicodedata
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from recall.search.results import Hit
from recall.text import sentences, words
from recall.turn.lanes.findings import Question
from recall.turn.lanes.subagent import details

BACKED = 0.5  # The share of a summary's keywords that must come from its sources or the question.
RELATED = 0.25  # Below this share from its sources alone, it is not about them at all.
CHARS_PER_SOURCE = 50  # A shorter summary cites fewer, so that ids never crowd out the words.
LINE_CHARS = 500  # Two sentences that a summary rests on are given with what lies between them, up to this.

_CITATION = re.compile(
    r"[\[(](?:(?:sources?|ids?|memory|memories):? ?)?(?:#\d{1,18}[,; ]{0,2})+[\])]|#\d{1,18}\b", re.I
)
_WRAPPER = re.compile(r"</?(?:answer|summary|response|result|output)>", re.I)
_LABEL = re.compile(r"^(?:summary|answer|memory|result)\s*:\s*", re.I)
_NONE = re.compile(
    r"""
      ^\W* (?: null | nil | no | n/a | nothing | empty | keine? | nichts | geen | niets | nessun[oa]? | niente
             | ningun[oa] | nada | aucune? | [无無] | 没有 | なし | 없음 )? \W*$
    | ^\W* (?: none (?!\ of\ ) | no[_\ ]reply ) \b
    | (?-i: \bNONE ) \W*$
    | \b none\ of\ the(?:se)?\ (?:\w+\ )? (?: memories | hits | results )
    | \b no[_\ ] (?: (?:relevant|useful|matching|related|stored|such|specific) [_\ ] )*
         (?: memor(?:y|ies) (?![\ -](?:leak|limit|card)) | information | records? | mention | details
           | match(?:es)? ) \b
    | \b nothing\ (?:\w+\ )? (?: relevant | useful | found | stored | in\ (?:the\ )?memor )
    # These deny the whole only in the first clause. After a fact, they say what else is missing.
    | ^[^.,;]*? (?: (?: \b not | \b never | n.t ) \ (?:been\ )? (?: mention(?:ed)? | specified | stated ) \b
                  | \b there(?:\ is|.s)\ nothing\ about | \b (?: is | are ) \ (?: unknown | not\ known ) \W*$ )
    | \b memor(?:y|ies)\ (?:\w+\ )? do(?:es)? (?: \ not | n.t )
    | ^\W* (?:(?:I.m\ )?sorry\W+(?:but\ )? | unfortunately\W+)?
         I\ (?: do\ not | don.t | cannot | can.t | could\ not | couldn.t )
         \ (?: know | find | recall | remember | see | have\ (?:any|access|that|enough|details|information) )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_CHATTER = re.compile(
    r"[?？][^\w\"”]*$"
    r"|\b(?:(?:can|may) I (?:help|assist)|let me know|(?:happy|glad|here) to (?:help|assist)|as an AI)\b",
    re.I,
)
_TOOL_TEXT = re.compile(r"memory_(?:search|get)|</?(?:tool_call|memories|conversation|latest_message)>")


@dataclass
class Reading:
    """A memory, and the parts of it that the model was shown."""

    hit: Hit
    texts: list[str]

    @cached_property
    def text(self) -> str:
        return "\n".join([self.hit.observation.speaker, self.hit.observation.title, *self.texts])

    @cached_property
    def terms(self) -> set[str]:
        return set(words.terms(words.split(self.text)))

    def bearing_on(self, claimed: set[str]) -> Hit:
        """The hit, with the whole sentences that hold most of these terms as its snippet."""
        shared = {
            (text, *span): claimed & _terms(text[slice(*span)]) for text in self.texts for span in sentences.spans(text)
        }
        best, *others = sorted(shared, key=lambda place: -len(shared[place]))
        (text, start, stop), left = best, claimed - shared[best]
        for place in others:
            wider = min(start, place[1]), max(stop, place[2])
            if place[0] == text and shared[place] & left and wider[1] - wider[0] <= LINE_CHARS:
                (start, stop), left = wider, left - shared[place]
        # What the search chose is kept where it will do, as it may hold a correction that the summary left out.
        return self.hit if text[start:stop] in self.hit.snippet else replace(self.hit, snippet=text[start:stop])


@dataclass
class Verdict:
    kind: Literal["accepted", "replaced", "refused", "none"]
    why: str = ""
    summary: str = ""
    sources: list[Hit] = field(default_factory=list)


def judge(answer: str, readings: list[Reading], question: Question, room: int) -> Verdict:
    text, cited = _without_citations(_WRAPPER.sub(" ", html.unescape(answer)), readings)
    if any(not _is_quoted(found, readings) for found in _NONE.finditer(unicodedata.normalize("NFKC", text))):
        return Verdict("none")
    if _TOOL_TEXT.search(text):
        return Verdict("refused", "It repeats the prompt or spells out a tool call, instead of giving a summary.")
    if _CHATTER.search(text):
        return Verdict("refused", "It is small talk, not a summary.")

    policy, asked = question.policy, question.text[-2000:]
    most = min(room, max(1, policy.max_summary_chars // CHARS_PER_SOURCE))
    sources = _sources(_terms(text), readings, cited, most)
    undated = details.without_dates(text, (each.hit.observation.at.astimezone(policy.zone).date() for each in sources))
    claimed = _terms(undated)
    backed = {term for each in sources for term in each.terms & claimed}
    vouched = any(each.hit.observation.pk in cited or each.hit.cut is None for each in sources)
    if len(backed) < max(1 if vouched else 2, RELATED * len(claimed)):
        return Verdict("refused", "No memory that the model read backs it.")

    added = claimed - _terms(asked)  # What it says beyond the question's own words.
    hits = [each.bearing_on(claimed) for each in sources]
    missed = {hit.overtaken_by for hit in hits} - {hit.observation.pk for hit in hits} - {None}
    if invented := details.invented(undated, "\n".join(each.text for each in sources), asked):
        why = f"It adds what none of its sources holds: {', '.join(invented[:5])}."
    elif len(added - backed) > (1 - BACKED) * len(claimed) or (added and not added & backed):
        why = "Too little of it is in its sources."
    elif missed:
        why = "It rests on a memory that a later one has changed."
    else:
        return Verdict("accepted", "", _cited(text, hits, policy.max_summary_chars), hits)
    later = [each.hit for each in readings if each.hit.observation.pk in missed]
    return Verdict("replaced", why, sources=[*later, *hits][:room])


def shortened(text: str, width: int) -> str:
    """On one line, and cut at a word where the script has spaces."""
    text = " ".join(text[: width * 20].split())
    if len(text) <= width:
        return text
    whole_words = text[:width].rpartition(" ")[0]
    return (whole_words if len(whole_words) > width // 3 else text[: width - 1]) + "…"


def _without_citations(answer: str, readings: list[Reading]) -> tuple[str, set[int]]:
    """An id that the model was never shown is no citation. It stays, and counts as a made-up number."""
    shown, cited = {each.hit.observation.pk for each in readings}, set()

    def drop(match: re.Match[str]) -> str:
        ids = set(map(int, re.findall(r"\d+", match[0])))
        if not ids <= shown or (match[0][0] == "#" and any(match[0] in each.text for each in readings)):
            return match[0]
        cited.update(ids)
        return ""

    text = " ".join(_CITATION.sub(drop, answer).replace("**", "").replace("```", " ").split())
    return re.sub(r" (?=[.,;](?: |$))", "", _LABEL.sub("", text)), cited


def _is_quoted(denial: re.Match[str], readings: list[Reading]) -> bool:
    """In "no record of allergies", the person may be speaking, and not the model about its search."""
    phrase = words.split(denial[0]) + words.split(denial.string[denial.end() :])[:2]
    said = (words.split(each.text) for each in readings if each.hit.observation.role == "user")
    return len(phrase) > 3 and any(" ".join(phrase) in " ".join(each) for each in said)


def _terms(text: str) -> set[str]:
    return words.keywords(words.split(text)).keys() - details.FRAMING


def _sources(claimed: set[str], readings: list[Reading], cited: set[int], most: int) -> list[Reading]:
    """The few memories that cover most of a summary's words. A citation is a hint, as models get them wrong."""

    def worth(reading: Reading) -> float:
        shared = len(reading.terms & left)
        return shared + (1.5 if shared and reading.hit.observation.pk in cited else 0)

    chosen: list[Reading] = []
    left = set(claimed)
    while readings and len(chosen) < most:
        best = max(readings, key=worth)
        # One stray word in a further memory would let a number or a name be borrowed from anywhere.
        if worth(best) < (2 if chosen else 1):
            break
        chosen.append(best)
        left -= best.terms
    return chosen


def _cited(text: str, sources: list[Hit], width: int) -> str:
    citation = f" [{', '.join(f'#{hit.observation.pk}' for hit in sources)}]"
    return shortened(text, width - len(citation)) + citation
