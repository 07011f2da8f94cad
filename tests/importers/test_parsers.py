"""Properties of the readers, and what a very large or useless file costs."""

import io
import json
import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recall.transfer.importers import engram, streams, values
from recall.transfer.importers.files import Source
from recall.transfer.importers.records import Message, Options, Problem, Unreadable
from tests.importers import products, samples

OPTIONS = Options("main", "telegram:777", session_key=samples.GROUP)
DOCUMENTS = {
    "ChatGPT": products.chatgpt("a") + products.chatgpt("b"),
    "Claude": products.claude(),
    "OpenAI": {"messages": products.openai(), "user": "ana"},
    "Mem0": products.mem0(),
    "Telegram": products.telegram(),
    "Telegram account": {"chats": {"list": [products.telegram()] * 2}, "left_chats": {"list": [products.telegram()]}},
    "Engram": json.loads(samples.engram()),
    "OpenClaw": json.loads(samples.chat_history()),
}
PLAIN = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=5)
)
NAMES = st.sampled_from(["messages", "type", "id", "chats", "list", "results", "sessions", "text", "role", "x"])
JSON = st.recursive(PLAIN, lambda v: st.lists(v, max_size=3) | st.dictionaries(NAMES, v, max_size=4), max_leaves=12)


@pytest.fixture
def read(tmp_path):
    def records(content):
        (path := tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return [record for _, record in Source(path, OPTIONS).records()]

    return records


def whole(value):
    if isinstance(value, dict):
        return {name: whole(field) for name, field in streams.fields(value)}
    return list(map(whole, value)) if streams.is_list(value) else value


@given(JSON, st.integers(1, 9))
def test_streaming_gives_any_value_back_wherever_its_bytes_are_cut(value, size):
    raw = json.dumps(value, ensure_ascii=False).encode()
    assert [whole(each) for each in streams.Stream(raw[n : n + size] for n in range(0, len(raw), size))] == [value]


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_large_file_is_read_as_a_small_one_is(read, monkeypatch, name, indent):
    text = json.dumps(DOCUMENTS[name], indent=indent)
    small = read(text)
    monkeypatch.setattr(values, "AT_ONCE", 20)
    assert read(text) == small and len(small) > 1


@st.composite
def damaged(draw, value):
    """The value with one part of it replaced."""
    if not (isinstance(value, dict | list | tuple) and value and draw(st.integers(0, 7))):
        return draw(JSON)
    copy = dict(value) if isinstance(value, dict) else list(value)
    key = draw(st.sampled_from(list(copy) if isinstance(copy, dict) else range(len(copy))))
    copy[key] = draw(damaged(copy[key]))
    return copy


@pytest.mark.parametrize("name", DOCUMENTS)
@settings(max_examples=60)
@given(data=st.data())
def test_a_damaged_export_is_read_or_refused_and_never_crashes(read, monkeypatch, name, data):
    monkeypatch.setattr(values, "AT_ONCE", data.draw(st.sampled_from([20, 2**20])))
    text = json.dumps(data.draw(damaged(DOCUMENTS[name])), indent=data.draw(st.sampled_from([None, 1])))
    with suppress(Unreadable):
        records = read(text[: data.draw(st.none() | st.integers(0, len(text)))])
        assert all(isinstance(each.text, str) for each in records if type(each) is Message)


@settings(max_examples=40)
@given(st.data())
def test_a_damaged_zip_gives_its_messages_or_a_cause(read, data):
    raw = bytearray(products.zipped(**{"conversations.json": products.chatgpt()}))
    raw[data.draw(st.integers(4, len(raw) - 1))] ^= data.draw(st.integers(1, 255))
    with suppress(Unreadable):
        assert {getattr(each, "text", None) for each in read(bytes(raw))} == {products.ASKED, products.ANSWERED}


def test_a_large_file_that_is_cut_short_gives_what_came_before_and_quotes_none_of_it(load, monkeypatch):
    monkeypatch.setattr(values, "AT_ONCE", 20)
    report = load(json.dumps(DOCUMENTS["ChatGPT"])[:-400] + "\tpeanuts", agent="main")
    [(_, cause)] = report.problems
    assert report.messages == 2 and "not valid JSON" in cause and "peanuts" not in cause


def peak_of(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


def test_a_long_export_is_never_held_whole(tmp_path):
    talk = products.chatgpt_talk("c", [products.chatgpt_row("user", "word " * 20_000)])
    (path := tmp_path / "zip").write_bytes(products.zipped(**{"conversations.json": [talk] * 300}))
    count, megabytes = peak_of(lambda: sum(1 for _ in Source(path, OPTIONS).records()))
    assert count == 300 and megabytes < 10


@pytest.mark.parametrize("table", ["observations", "sessions"])
def test_an_engram_file_of_empty_rows_is_given_up_early(load, tmp_path, table):
    (path := tmp_path / "empty").write_text(f'{{"{table}":[{"{}," * 15_000_000}{{}}]}}')
    report, megabytes = peak_of(lambda: load(path, agent="main", shared=True))
    assert report.bad == 10_001 and "the rest is not read" in report.problems[-1][1] and megabytes < 50


@pytest.mark.parametrize("around", ['{"x":[%s]}', '{"prompts":[],"results":[%s]}', '{"observations":[{"x":[%s]}]}'])
def test_one_record_of_very_many_values_is_refused(read, monkeypatch, around):
    monkeypatch.setattr(values, "AT_ONCE", 20)
    monkeypatch.setattr(streams, "MOST_VALUES", 100)
    text = around % ",".join(["{}"] * 101)
    with pytest.raises(Unreadable, match="one record holds more"):
        read(text)
    monkeypatch.setattr(values, "CHUNK", 8)
    with pytest.raises(Unreadable, match="one record holds more"):
        list(engram.read(values.document(io.BytesIO(text.encode()))))


def test_a_long_line_that_is_bad_costs_only_itself(read, monkeypatch):
    monkeypatch.setattr(values, "AT_ONCE", 20)
    one, two = (samples.jsonl(samples.line(text)) for text in ("One", "Two"))
    assert [type(each) for each in read(f"{one}{one[:40]}\n{two}")] == [Message, Problem, Message]
