import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("policies", "0001_initial"),
        ("recall", "0010_passage_labels"),
    ]

    operations = [
        migrations.CreateModel(
            name="Requested",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("hides", models.BooleanField(default=False)),
            ],
        ),
        migrations.RemoveIndex(
            model_name="turn",
            name="turns_by_person",
        ),
        migrations.AddField(
            model_name="erasure",
            name="clear_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AlterField(
            model_name="erasure",
            name="kind",
            field=models.CharField(
                choices=[
                    ("person", "Person"),
                    ("chat", "Chat"),
                    ("memory", "Memory"),
                    ("own", "Forget request"),
                    ("expired", "Expired data"),
                ],
                max_length=16,
            ),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(fields=["person", "key"], name="turns_by_person"),
        ),
        migrations.AddField(
            model_name="requested",
            name="erasure",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="requested", to="recall.erasure"
            ),
        ),
        migrations.AddField(
            model_name="requested",
            name="observation",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="requests", to="recall.observation"
            ),
        ),
    ]
