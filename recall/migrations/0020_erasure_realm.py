from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("recall", "0019_trusted_by_place"),
    ]

    operations = [
        migrations.AddField(
            model_name="erasure",
            name="realm",
            field=models.CharField(default="", max_length=64),
        ),
    ]
