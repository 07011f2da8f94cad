import json
import zlib

from django.db import migrations
from django.db.models import Count, OuterRef, Subquery
from django.db.models.functions import Coalesce


def pack(apps, editor):
    turns = apps.get_model("recall", "Turn").objects.using(editor.connection.alias)
    last = 0
    while rows := list(turns.filter(pk__gt=last).order_by("pk").values_list("pk", "detail")[:2000]):
        packed = [(zlib.compress(json.dumps(detail).encode()), pk) for pk, detail in rows]
        with editor.connection.cursor() as cursor:
            cursor.executemany("UPDATE recall_turn SET packed = %s WHERE id = %s", packed)
        last = rows[-1][0]
    pointers = apps.get_model("recall", "Recalled").objects.filter(turn=OuterRef("pk"), lane="pointer")
    turns.update(pointers=Coalesce(Subquery(pointers.order_by().values("turn").annotate(n=Count("pk")).values("n")), 0))


class Migration(migrations.Migration):
    dependencies = [("recall", "0004_gather_aliases")]

    operations = [migrations.RunPython(pack)]
