"""Whole invented stores that are measured and never fitted on."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

from tests.benchmarks.fitting import invented
from tests.benchmarks.fitting.stores import Case, Said
from tests.benchmarks.fitting.told import kind_of

NOW = datetime(2026, 6, 1, tzinfo=UTC)


def cases():
    stores = defaultdict(list)
    for episode in invented.episodes("probe"):
        stores[episode.topic] += episode.lines
    *small, long = (invented.Episode(*each) for each in stores.items())
    for each in (*small, long):
        setting, store = "probe, exchanges" if each is long else "probe, small", _said(each.lines)
        for question in each.questions:
            asked, evidence = invented.plain(question), each.evidence(question)
            yield Case(kind_of(setting, question), store, asked, NOW, evidence)
            # A long answer goes on about the user's subject, so there the whole session has to go.
            sessions = {said.session for said in store if said.id in evidence and each is long}
            rest = [said for said in store if said.id not in evidence and said.session not in sessions]
            if evidence and rest:
                yield Case(f"{setting}, absent", rest, asked, NOW, [])
            if evidence and each is not long:
                yield Case(kind_of("probe, among exchanges", question), store + _said(long.lines), asked, NOW, evidence)
        yield from (Case(f"{setting}, quiet", store, text, NOW, []) for text in invented.lines("probe_requests"))


def _said(lines):
    return [
        Said(text, str(session), role, NOW - timedelta(days=lines[-1].session + 1 - session), text)
        for session, role, text, _ in lines
    ]
