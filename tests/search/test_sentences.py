import pytest
from hypothesis import given
from hypothesis import strategies as st

from recall.text import sentences, words


@pytest.mark.parametrize(
    "parts",
    [
        ["I saw Dr. Okafor at 3.30 today.", "She says that my knee is fine!"],
        ["Hi! My daughter is 7.", "We live in Cork"],
        ["Wir ziehen am 3. März um.", "Kannst du eine Liste machen?"],
        ["我下周去京都。", "帮我订一家酒店"],
    ],
)
def test_a_text_is_cut_where_its_sentences_end(parts):
    text = " ".join(parts)
    assert [text[start:stop] for start, stop in sentences.spans(text)] == parts


@given(
    st.lists(st.sampled_from(["word", " ", ". ", ", ", "\n", "。", "?", '"', "Dr. ", "京都", "x" * 90]), max_size=150)
)
def test_the_pieces_are_short_in_order_and_lose_nothing(pieces):
    text = "".join(pieces)
    found = [text[start:stop] for start, stop in sentences.spans(text)]
    assert "".join("".join(found).split()) == "".join(text.split())
    assert all(len(piece.encode()) <= 3 * sentences.LONGEST or "\n" in piece or "  " in piece for piece in found)
    assert len(sentences.opening(text, 50)) <= 50 and text.startswith(sentences.opening(text, 50))


def test_names_in_code_and_references_are_found_whole_and_by_their_parts():
    assert {"applyloyaltydiscount", "loyalty", "kt2286", "2286"} <= set(words.split("applyLoyaltyDiscount KT2286"))
