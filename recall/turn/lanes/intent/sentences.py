"""The sentences of a message that are the user's own."""

import re
import unicodedata

# People put their question before or after what they paste, so only the two ends of a long message are read.
HEAD_CHARS, TAIL_CHARS = 300, 500
HEAD_SENTENCES, TAIL_SENTENCES = 4, 8

_CODE = re.compile(r"```.*?```", re.DOTALL)
_QUOTED = re.compile(r'"[^"\n]{1,200}"|“[^“”\n]{1,200}”|„[^„“\n]{1,200}“|[«「『《][^»」』》\n]{1,200}[»」』》]')
_SENTENCE = re.compile(r"(?:[^.!?。\n]|(?<=\d)\.|\.(?=\w))+[.!?。]*")


def ends(text: str) -> str:
    text = text.strip()
    return plain(f"{text[:HEAD_CHARS]}\n{text[-TAIL_CHARS:]}" if len(text) > HEAD_CHARS + TAIL_CHARS else text)


def plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("’", "'").replace("`s ", "'s ").replace("、", ",")


def own_sentences(text: str) -> list[str]:
    """Without code, and without titles and quotations, unless the whole message is in quotes."""
    text = _CODE.sub("\n", text)
    outside = _QUOTED.sub(" that ", text)
    text = text.strip('"“”„«»「」') if outside.strip(" .?") == "that" else outside
    sentences = [sentence for found in _SENTENCE.findall(text) if (sentence := found.strip())]
    del sentences[HEAD_SENTENCES:-TAIL_SENTENCES]
    return sentences
