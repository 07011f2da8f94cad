"""Puts a short marker in the place of a file that was pasted as text."""

import re

_BASE64 = r"[A-Za-z0-9+/_-]"
_ENCODED = rf"{_BASE64}++(?:(?:\r?\n|\\n){_BASE64}{{60,}}+)*+(?:(?:\r?\n|\\n){_BASE64}*+(?==))?=*+"
_DATA_URL = re.compile(
    rf"(?ai)\bdata:([\w.+-]{{1,40}}/[\w.+-]{{1,80}})?(?:;[\w.=-]{{1,60}}){{0,4}}?"
    rf"(?:;base64,{_ENCODED}|,[^\s\"')]{{200,}}+)"
)
_RUN = re.compile(rf"(?<!{_BASE64})(?={_BASE64}{{60}}){_ENCODED}")
_SHORTEST_RUN = 1000  # Shorter ones are hashes, public keys and parts of links.
_MIXED = re.compile(r"(?s)(?=.{0,300}[a-z])(?=.{0,300}[A-Z])(?=.{0,300}\d)")


def without_inline_data(text: str) -> str:
    if "data:" in text.lower():
        text = _DATA_URL.sub(lambda found: _marker(found, found[1] or "data"), text)
    return _RUN.sub(_unless_short, text) if len(text) >= _SHORTEST_RUN else text


def _unless_short(run: re.Match[str]) -> str:
    encoded = run.end() - run.start() >= _SHORTEST_RUN and _MIXED.match(run.string, run.start(), run.end())
    return _marker(run, "data") if encoded else run[0]


def _marker(found: re.Match[str], kind: str) -> str:
    return f"[{kind}, {max(round((found.end() - found.start()) * 0.75 / 1000), 1)} KB]"
