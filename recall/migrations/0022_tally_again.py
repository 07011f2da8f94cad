from django.db import migrations


def drop_tallies(apps, schema_editor):
    """They do not tell shadow from live turns. The server makes them again from the turns."""
    apps.get_model("recall", "Tally").objects.all().delete()


class Migration(migrations.Migration):
    dependencies = [("recall", "0021_passage_log")]

    operations = [migrations.RunPython(drop_tallies, migrations.RunPython.noop)]
