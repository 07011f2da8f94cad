from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("recall", "0014_no_future_times")]

    operations = [migrations.RenameField(model_name="turn", old_name="context", new_name="old_context")]
