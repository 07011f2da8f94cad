import hashlib

from django.db import migrations
from django.db.models import Max


def begin(apps, schema_editor):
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


class Migration(migrations.Migration):
    dependencies = [("recall", "0016_fewer_indexes"), ("policies", "0002_pauses")]

    operations = [migrations.RunPython(begin, migrations.RunPython.noop)]
