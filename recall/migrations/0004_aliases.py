import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("policies", "0001_initial"),
        ("recall", "0003_pins_and_lanes"),
    ]

    operations = [
        migrations.CreateModel(
            name="Alias",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=32, unique=True)),
                ("person", models.TextField(db_index=True)),
                ("name", models.TextField()),
                ("folded", models.TextField()),
                ("last_seen", models.DateTimeField(db_index=True)),
                (
                    "chat",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="aliases", to="policies.chat"
                    ),
                ),
            ],
        ),
    ]
