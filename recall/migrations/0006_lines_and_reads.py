import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("policies", "0001_initial"),
        ("recall", "0005_gather_aliases"),
    ]

    operations = [
        migrations.AddField(
            model_name="recalled",
            name="overtaken_by",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="recalled",
            name="revision",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="recalled",
            name="start",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="recalled",
            name="stood",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="recalled",
            name="stop",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="turn",
            name="api_key",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="turn",
            name="pointers",
            field=models.PositiveSmallIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="turn",
            name="profile_lines",
            field=models.PositiveSmallIntegerField(default=0),
        ),
        migrations.AlterField(
            model_name="recalled",
            name="lane",
            field=models.CharField(
                choices=[
                    ("trigger", "Trigger note"),
                    ("deep", "Deep recall"),
                    ("pointer", "Pointer"),
                    ("profile", "Profile"),
                    ("summary", "The sub-agent's summary"),
                    ("notice", "A fixed note"),
                    ("searched", "Found by the agent's search"),
                    ("fetched", "Opened by the agent"),
                    ("consulted", "Read by the sub-agent"),
                    ("listed", "Listed for the agent"),
                ],
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="recalled",
            name="turn",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="recalled", to="recall.turn"
            ),
        ),
        migrations.AddField(
            model_name="turn", name="packed", field=models.BinaryField(default=b""), preserve_default=False
        ),
        migrations.CreateModel(
            name="Read",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("person", models.TextField(default="")),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reads",
                        to="policies.agent",
                    ),
                ),
                (
                    "session",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="reads", to="recall.session"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="recalled",
            name="read",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="recalled",
                to="recall.read",
            ),
        ),
        migrations.AddIndex(
            model_name="recalled",
            index=models.Index(condition=models.Q(("read__isnull", False)), fields=["read"], name="recalled_by_read"),
        ),
        migrations.AddIndex(
            model_name="read",
            index=models.Index(fields=["agent", "at"], name="reads_by_time"),
        ),
        migrations.AddIndex(
            model_name="read",
            index=models.Index(fields=["person"], name="reads_by_person"),
        ),
    ]
