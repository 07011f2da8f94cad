from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("policies", "0003_more_memories")]

    operations = [migrations.AddField(model_name="draft", name="labels", field=models.JSONField(default=dict))]
