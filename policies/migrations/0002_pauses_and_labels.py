import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("policies", "0001_initial"),
    ]

    operations = [
        migrations.AddField(model_name="draft", name="labels", field=models.JSONField(default=dict)),
        migrations.CreateModel(
            name="Pause",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("realm", models.CharField(default="", max_length=64)),
                ("digest", models.CharField(max_length=32)),
                ("person", models.TextField(default="")),
                ("since", models.DateTimeField()),
                ("until", models.DateTimeField(null=True)),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pauses",
                        to="policies.agent",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["person", "agent"], name="pauses_by_person")],
                "constraints": [
                    models.UniqueConstraint(fields=("agent", "realm", "digest", "since"), name="paused_once")
                ],
            },
        ),
    ]
