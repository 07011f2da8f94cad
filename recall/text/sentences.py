"""Cutting a text into sentences, and telling a writer's own from those that were quoted or pasted."""

import re
from bisect import bisect_right

Span = tuple[int, int]

RUN_ON = 200  # A sentence longer than this is cut into clauses.
LONGEST = 320
SHORTEST = 10  # In bytes, which even out the scripts. A shorter one says too little alone, and joins its neighbour.
DOCUMENT = 1500  # Of a longer message, only the ends are taken to be the writer's own.
OWN_END = 300

_END = re.compile(r"""(?:[.!?…؟।]+["'”’»)]*(?=\s)|[。！？；]+[」』”）]*|\n)\s*""")
_ABBREVIATED = re.compile(
    r"(?:\b(?:[A-HJ-Z]|[DMSJ]r|Mrs?|Ms|St|Sra|Dra|Prof|Nr|vs|approx)|\b\w\.[^\W\d]"
    r"|(?:^|\b(?:am|de[nr]|[vz][ou]m) )\d\d?)"
    r"\.\s+$",
    re.MULTILINE,
)
_CLAUSE_ENDS = [re.compile(rf"(?s).*{end}") for end in (r"(?:[;:]\s|\s[-–—]+\s)", r"(?:[,،]\s|[，、])", r"\s")]
_QUOTED = re.compile(
    r'```.*?(?:```|\Z)|^>[^\n]*|"[^"]{1,2000}"|“[^“”]{1,2000}”|„[^„“]{1,2000}“|«[^«»]{1,2000}»|[「『][^」』]{1,2000}[」』]'
    r"|(?<=[:：]\s)['‘].{20,2000}?['’](?!\w)",
    re.DOTALL | re.MULTILINE,
)


def spans(text: str) -> list[Span]:
    """Where each sentence lies, or each clause of a run-on. Together they hold every word."""
    found: list[Span] = []
    start = 0
    for stop in [*(end.end() for end in _END.finditer(text) if not _goes_on(text, end)), len(text)]:
        if len(text[start:stop].strip().encode(errors="replace")) >= SHORTEST:
            found += _clauses(text, start, stop)
            start = stop
    if text[start:].strip() or not found:
        found[-1:] = [(found[-1][0] if found else 0, len(text))]
    return [trimmed(text, *span) for span in found]


def trimmed(text: str, start: int, stop: int) -> Span:
    piece = text[start:stop]
    start += len(piece) - len(piece.lstrip())
    return start, start + len(piece.strip())


def foreign(text: str, pieces: list[Span]) -> list[bool]:
    """Which pieces lie mostly within quotation marks or code, or in the middle of a long document."""
    quotes = [found.span() for found in _QUOTED.finditer(text)]
    ends = [stop for _, stop in quotes]

    def inside(start: int, stop: int) -> bool:
        if len(text) > DOCUMENT and OWN_END < start < len(text) - OWN_END:
            return True
        first = bisect_right(ends, start)
        return 2 * sum(max(min(b, stop) - max(a, start), 0) for a, b in quotes[first : first + 8]) > stop - start

    return [inside(*piece) for piece in pieces]


def opening(text: str, width: int) -> str:
    """As many whole sentences from the start as fit. Only a first one that is too long by itself is cut."""
    if len(text) <= width:
        return text
    stops = [stop for _, stop in spans(text[: width + LONGEST]) if stop <= width]
    return text[: stops[-1] if stops else _cut(text, 0, width)].rstrip()


def _goes_on(text: str, end: re.Match[str]) -> bool:
    """Whether this full stop belongs to a title, an initial or an ordinal number."""
    return "\n" not in end[0] and bool(_ABBREVIATED.search(text, max(end.start() - 8, 0), end.end()))


def _clauses(text: str, start: int, stop: int) -> list[Span]:
    found = []
    while stop - start > RUN_ON:
        cut = _cut(text, start, min((stop - start) * 2 // 3, RUN_ON))
        found.append((start, cut))
        start = cut
    return [*found, (start, stop)]


def _cut(text: str, start: int, width: int) -> int:
    breaks = (pattern.match(text, start + width // 3, start + width) for pattern in _CLAUSE_ENDS)
    return found.end() if (found := next(filter(None, breaks), None)) else start + width
