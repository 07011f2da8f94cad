import hashlib
import re
import unicodedata

from django.db import migrations
from django.db.models import Max
from django.utils import timezone

ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad\u200b-\u200d]")
PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})


def gather_names(apps, editor):
    def real(app, model):
        return apps.get_model(app, model).objects.using(editor.connection.alias).filter(realm="").order_by()

    chats = real("policies", "Chat").exclude(chat_id="", person="", name="Erased chat")
    written = real("recall", "Observation").exclude(person="").exclude(session=None)
    spoken = real("recall", "Turn").exclude(person="").values_list("chat", "person").annotate(Max("recorded_at"))
    seen = [
        *chats.exclude(person="", name="").values_list("pk", "person", "name", "last_seen"),
        *written.values_list("session__chat", "person", "speaker").annotate(Max("at")),
        *((chat, person, "", at) for chat, person, at in spoken),
    ]
    # A chat kept its first name for good, so that name is no newer than what its messages say.
    now = timezone.now()
    latest = {(chat, person, name): min(at, now) for chat, person, name, at in seen}
    Alias = apps.get_model("recall", "Alias")
    rows = (
        Alias(
            digest=hashlib.blake2b(f"{chat}\0{person}\0{name}".encode(), digest_size=16).hexdigest(),
            chat_id=chat,
            person=person,
            name=name,
            folded=folded(f"{name} {person}"),
            last_seen=at,
        )
        for (chat, person, name), at in latest.items()
    )
    Alias.objects.using(editor.connection.alias).bulk_create(rows, batch_size=1000)


def folded(text):
    text = unicodedata.normalize("NFC", ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()))
    return text.translate(PLAIN).replace("c++", "cpp ").replace("c#", "csharp ")


class Migration(migrations.Migration):
    dependencies = [("recall", "0003_new_tables_and_columns")]
    operations = [migrations.RunPython(gather_names, migrations.RunPython.noop)]
