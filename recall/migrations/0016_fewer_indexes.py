from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("recall", "0015_old_context"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="recalled",
            name="recalled_by_lane",
        ),
    ]
