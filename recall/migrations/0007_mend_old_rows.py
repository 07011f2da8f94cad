import hashlib

from django.db import migrations
from django.db.models import F, Max
from django.utils import timezone


def no_future_times(apps, schema_editor):
    """A time in the future escapes retention, so it becomes the time of arrival."""
    now = timezone.now()
    apps.get_model("recall", "Observation").objects.filter(at__gt=now).update(at=F("stored_at"))
    apps.get_model("recall", "Turn").objects.filter(at__gt=now).update(at=F("recorded_at"))


def lasting_pauses(apps, schema_editor):
    """A pause that already lasts is dated from the last message before it."""
    Pause = apps.get_model("policies", "Pause")

    def add(chat, since, *whose):
        digest = hashlib.blake2b("\0".join(whose).encode(), digest_size=16).hexdigest()
        lasting = {"agent_id": chat.agent_id, "realm": chat.realm, "digest": digest, "until": None}
        Pause.objects.get_or_create(**lasting, defaults={"since": since})

    sessions = apps.get_model("recall", "Session").objects.filter(paused=True).select_related("chat")
    for session in sessions.annotate(last=Max("observations__stored_at")):
        chat = session.chat
        who = chat.person.lower() or f"{chat.provider}:{chat.chat_id}"
        add(chat, session.last or session.started_at, "session", session.key, who)
    chats = apps.get_model("policies", "Chat").objects.filter(paused=True)
    for chat in chats.annotate(last=Max("sessions__observations__stored_at")):
        add(chat, chat.last or chat.first_seen, "chat", chat.provider, chat.chat_id, chat.own_id, chat.person.lower())


def headings_as_titles(apps, schema_editor):
    """An imported note's title was its heading and then its own first words, which the model so got twice."""
    notes = apps.get_model("recall", "Observation").objects.filter(
        key__regex=r"^n:[0-9a-f]{24}$", external_id="", title__contains=": "
    )
    for pk, title, content in list(notes.values_list("pk", "title", "content")):
        words, parts = " ".join(content.split()), title.removesuffix("…").split(": ")
        for cut in range(1, len(parts)):
            if (rest := ": ".join(parts[cut:])) and words.startswith(rest):
                notes.filter(pk=pk).update(title=": ".join(parts[:cut]))
                break


def drop_tallies(apps, schema_editor):
    """They do not tell shadow from live turns. The server makes them again from the turns."""
    apps.get_model("recall", "Tally").objects.all().delete()


class Migration(migrations.Migration):
    dependencies = [("recall", "0006_details_and_passage_labels")]
    operations = [
        migrations.RunPython(no_future_times, migrations.RunPython.noop),
        migrations.RunPython(lasting_pauses, migrations.RunPython.noop),
        migrations.RunPython(headings_as_titles, migrations.RunPython.noop),
        migrations.RunPython(drop_tallies, migrations.RunPython.noop),
    ]
