from django.db import migrations

from recall.search.backends import backend


def install(apps, schema_editor):
    with schema_editor.connection.cursor() as cursor:
        backend().install(cursor)


class Migration(migrations.Migration):
    dependencies = [("recall", "0001_initial")]
    operations = [migrations.RunPython(install)]
