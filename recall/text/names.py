"""Tells a person whom the user may know from one whom everybody knows."""

import re
import tomllib
from pathlib import Path

_LISTS = tomllib.loads(Path(__file__).with_name("names.toml").read_text(encoding="utf-8"))
GIVEN, FAMOUS, PLACES = (frozenset(_LISTS[name].split()) for name in ("given", "public", "places"))
PUBLIC = FAMOUS | PLACES

_WORD = re.compile(r"[^\W\d_]+")
_NEXT_IS_CAPITAL = re.compile(r" (?!I\b)[A-Z]")
_SURNAME = re.compile(r" (?:(?:van|von|da|de|the) )?(\w+)")


def marked(clause: str, capitalises_nouns: bool) -> str:
    """In lower case, with FRIEND for a common given name that stands alone, and SOMEONE for what may be a name."""
    last_capital_end = -2

    def mark(match: re.Match[str]) -> str:
        nonlocal last_capital_end
        word, lower = match[0], match[0].lower()
        if not word.istitle() or len(word) == 1:
            return "SOMEONE" if lower in GIVEN else lower
        in_longer_name = match.start() == last_capital_end + 1 or _NEXT_IS_CAPITAL.match(clause, match.end())
        last_capital_end = match.end() if match.start() else -2
        surname = _SURNAME.match(clause, match.end())
        if lower in PUBLIC or (surname and surname[1].istitle() and surname[1].lower() in PUBLIC):
            return lower
        if lower in GIVEN and (capitalises_nouns or not in_longer_name):
            return "FRIEND"
        return "SOMEONE" if match.start() and not (in_longer_name or capitalises_nouns) else lower

    return _WORD.sub(mark, clause)
