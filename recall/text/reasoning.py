"""Strips the thinking that many models write before their answer."""

import re

_TAG = r"(?:seed:)?(?:think|thinking|thought|reasoning)"
_OPENING = rf'<{_TAG}>|\[THINK]|◁think▷|<\|channel\|>analysis|<details type="reasoning"[^<>]{{0,200}}>'
_CLOSING = rf"</{_TAG}>|\[/THINK]|◁/think▷|<\|channel\|>final<\|message\|>"
# A tag within a line, or in a block of code, is one that the answer speaks of.
_FENCE_OR_OPENING = re.compile(rf"(?im)^[ \t]{{0,8}}(?:(?P<fence>```)|{_OPENING})")
_OPENS = re.compile(rf"(?i)\s*+(?:{_OPENING})")
_CLOSES = re.compile(rf"(?i)(?<![`\"'])(?:{_CLOSING})")
_DETAILS_CLOSE = re.compile("</details>")
_FINAL = re.compile(r"(?s)\s*<final>(.*)</final>\s*")


def without_reasoning(text: str) -> str:
    """A block that is never closed runs to the end, so a reply that is still streaming can be shown through this."""
    if not any(sign in text for sign in ("<", "THINK]", "◁")):
        return text
    kept, start, position, in_code = [], 0, 0, False
    # Some servers put the opening tag in the prompt, so that the model writes only the closing one.
    if (end := text.find("</think>")) >= 0 and "<think>" not in text[:end] and _CLOSES.match(text, end):
        start = position = 0 if text.count("```", 0, end) % 2 else end + len("</think>")
    while found := (position == start and _OPENS.match(text, start)) or _FENCE_OR_OPENING.search(text, position):
        position = found.end()
        if found.lastgroup == "fence":
            in_code = not in_code
        elif not in_code:
            closing = (_DETAILS_CLOSE if "<details" in found[0] else _CLOSES).search(text, position)
            kept.append(text[start : found.start()])
            start = position = closing.end() if closing else len(text)
    answer = "".join(kept) + text[start:]
    if final := _FINAL.fullmatch(answer):
        return final[1].strip()
    return answer.strip() if start else answer
