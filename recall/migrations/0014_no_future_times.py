from django.db import migrations
from django.db.models import F
from django.utils import timezone


def clamp(apps, schema_editor):
    """A time in the future escapes retention, so it becomes the time of arrival."""
    now = timezone.now()
    apps.get_model("recall", "Observation").objects.filter(at__gt=now).update(at=F("stored_at"))
    apps.get_model("recall", "Turn").objects.filter(at__gt=now).update(at=F("recorded_at"))


class Migration(migrations.Migration):
    dependencies = [("recall", "0013_echoes")]

    operations = [migrations.RunPython(clamp, migrations.RunPython.noop)]
