"""An imported note's title was its heading and then its own first words, which the model so got twice."""

from typing import Any

from django.db import migrations


def shorten(apps: Any, editor: Any) -> None:
    notes = apps.get_model("recall", "Observation").objects.filter(
        key__regex=r"^n:[0-9a-f]{24}$", external_id="", title__contains=": "
    )
    for pk, title, content in list(notes.values_list("pk", "title", "content")):
        words, parts = " ".join(content.split()), title.removesuffix("…").split(": ")
        for cut in range(1, len(parts)):
            if (rest := ": ".join(parts[cut:])) and words.startswith(rest):
                notes.filter(pk=pk).update(title=": ".join(parts[:cut]))
                break


class Migration(migrations.Migration):
    dependencies = [("recall", "0017_lasting_pauses")]
    operations = [migrations.RunPython(shorten, migrations.RunPython.noop)]
