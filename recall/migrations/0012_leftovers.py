from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("recall", "0011_forget_requests"),
    ]

    operations = [
        migrations.AddField(
            model_name="erasure",
            name="elsewhere",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="erasure",
            name="left_ids",
            field=models.JSONField(default=list),
        ),
    ]
