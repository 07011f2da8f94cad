"""A large, made-up installation, written with bulk SQL into the database that Django is set up for.

One agent, `main`. Chat n (from 1) has id n, one session with id n, and is a Telegram group if n is a multiple of 5,
else the direct chat of `telegram:{100000 + n}`. One turn in ten is in one of the first ten chats.
"""

import random
from datetime import UTC, datetime, timedelta

from django.db import connection, transaction

WORDS = """invoice garden deploy backup router piano recipe flight hotel dentist budget server kitchen bicycle passport
meeting contract laptop printer holiday insurance mortgage concert marathon database password library sourdough
thermostat newsletter landlord warehouse prototype spreadsheet telescope festival aquarium workshop ferry orchard"""
VOCABULARY = [*WORDS.split(), *(f"{first}{second}" for first in WORDS.split() for second in WORDS.split())]
OUTCOMES = {"no_intent": 55, "deep_hit": 18, "none": 7, "trigger_hit": 5, "unavailable": 1, "skipped": 14}
REASONS = {"not_interactive": 2, "paused": 3, "chat_denied": 4, "chat_id_not_allowed": 5, "rollout_holdout": 7}
NOTES = 20  # The first observations are shared, trusted notes.


def build(*, turns=1_000_000, chats=50_000, entries=10_000, messages=100_000, days=30):
    """Fill an empty database and give the agent. Only the newest `messages` turns have their text stored."""
    from policies.agents import publish

    allowed = [_chat(n).chat_id for n in range(1, entries * 9 // 10 + 1)]
    denied = [_chat(n).chat_id for n in range(chats, chats - entries // 10, -1)]
    changes = {"allowed_chat_types": ["direct", "group"], "allowed_chat_ids": allowed, "denied_chat_ids": denied}
    agent = publish("main", changes, author="crowd")
    end = datetime.now(UTC) - timedelta(minutes=5)
    with transaction.atomic():
        rows = _add_chats(agent, chats, end)
        _add_turns(agent, rows, turns, min(messages, turns), end - timedelta(days=days), end)
    with connection.cursor() as cursor:
        for statement in _sequence_resets():
            cursor.execute(statement)
    return agent


def _chat(n):
    from policies.chats import ResolvedChat

    if n % 5 == 0:
        return ResolvedChat("telegram", "group", str(-1001000000000 - n))
    return ResolvedChat("telegram", "direct", str(100000 + n), person=f"telegram:{100000 + n}")


def _key(chat):
    return f"agent:main:telegram:{chat.type}:{chat.chat_id}"


def _add_chats(agent, count, end):
    from policies.agents import marks
    from policies.models import Chat, ChatName
    from recall.models import Session
    from recall.store import aliases

    chats, policy = {n: _chat(n) for n in range(1, count + 1)}, agent.policy
    rows = [
        chat._asdict()
        | dict(zip(("denied", "standing"), marks(policy, chat, "main"), strict=True))
        | {"id": n, "digest": chat.digest, "name": f"{VOCABULARY[n % len(VOCABULARY)].title()} {n}"}
        | {"last_seen": _time(end - timedelta(seconds=n))}
        for n, chat in chats.items()
    ]
    insert(Chat, rows, agent_id=agent.pk)
    insert(ChatName, [{"chat_id": n, "name": name} for n in chats for name in chats[n].names], agent_id=agent.pk)
    insert(Session, [{"id": n, "chat_id": n, "key": _key(chat)} for n, chat in chats.items()])
    for row in Chat.objects.iterator():
        aliases.meet(row, "", "", row.last_seen)
    return chats


def _add_turns(agent, chats, count, messages, start, end):
    from recall.models import Detail, Observation, Recalled, Turn
    from recall.store import aliases, capture, index
    from recall.store.scope import pool_of

    dice, step = random.Random(5), (end - start) / count
    for word in VOCABULARY[100 : 100 + NOTES]:
        capture.shared_note(agent, type="config", content=f"The {word} is in room 4.", trusted=True, triggers=word)
    admitted = [n for n, chat in chats.items() if chat.chat_id in agent.policy.allowed] or list(chats)
    details = {"": Detail(failures=[None] * 8, paths=["advanced"], history_length=0).pack()}
    for reason, place in REASONS.items():
        failures = [reason if check == place else None for check in range(8)]
        details[reason] = Detail(failures=failures).pack()
    stored = NOTES
    for first in range(1, count + 1, 20_000):
        turns, observations, recalled = [], [], []
        numbers = range(first, min(first + 20_000, count + 1))
        for pk, outcome in zip(numbers, dice.choices([*OUTCOMES], OUTCOMES.values(), k=len(numbers)), strict=True):
            reason = dice.choice([*REASONS]) if outcome == "skipped" else ""
            n = dice.choice(admitted[:10] if pk % 10 == 0 else admitted) if not reason else dice.randint(1, len(chats))
            chat, at, message, chars = chats[n], _time(start + step * pk), None, 0
            person = chat.person or f"telegram:{100001 + pk % 4}"
            if outcome in ("deep_hit", "trigger_hit"):
                memory, lane = (
                    (dice.randint(1, stored), "deep") if outcome == "deep_hit" else (pk % NOTES + 1, "trigger")
                )
                chars = 200
                recalled.append({"turn_id": pk, "observation_id": memory, "lane": lane, "score": 0.8, "stop": 20})
            if pk > count - messages and not reason:
                message = stored = stored + 1
                words = " ".join(VOCABULARY[int(len(VOCABULARY) * dice.random() ** 3)] for _ in range(8))
                content = f"What did I say about the {words}?" if outcome in ("deep_hit", "none") else f"The {words}."
                observations.append(
                    {"id": message, "session_id": n, "session_key": _key(chat), "pool": pool_of(chat)}
                    | {"private": chat.private, "person": person, "key": f"u:{pk}", "content": content}
                    | {"at": at, "stored_at": at}
                )
            turns.append(
                {"id": pk, "chat_id": n, "session_id": n, "person": person, "key": str(pk), "message_id": message}
                | {"at": at, "recorded_at": at, "outcome": outcome, "reason": reason, "detail": details[reason]}
                | {"context_chars": chars, "ms": round(dice.lognormvariate(2, 0.6), 2)}
            )
        insert(Observation, observations, agent_id=agent.pk, type="prompt")
        if observations:
            index.add(saved := list(Observation.objects.filter(pk__gte=observations[0]["id"]).order_by("pk")))
            aliases.meet_authors(saved)
        insert(Turn, turns, agent_id=agent.pk, policy_version=agent.version)
        insert(Recalled, recalled)


def insert(model, rows, **shared):
    """Insert dicts of ready database values. Other columns take `shared`, or their defaults."""
    if not rows:
        return
    blank = model(**shared)
    rest = [field for field in model._meta.concrete_fields if field.attname not in rows[0] and not field.primary_key]
    defaults = [field.get_db_prep_save(getattr(blank, field.attname), connection) for field in rest]
    columns = [connection.ops.quote_name(name) for name in (*rows[0], *(field.column for field in rest))]
    statement = f"INSERT INTO {model._meta.db_table} ({', '.join(columns)}) VALUES ({', '.join(['%s'] * len(columns))})"
    with connection.cursor() as cursor:
        cursor.executemany(statement, [(*row.values(), *defaults) for row in rows])


def _time(moment):
    return connection.ops.adapt_datetimefield_value(moment)


def _sequence_resets():
    from django.apps import apps
    from django.core.management.color import no_style

    return connection.ops.sequence_reset_sql(no_style(), apps.get_models())
