from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("recall", "0007_pack_details")]

    operations = [
        migrations.RemoveField(model_name="turn", name="detail"),
        migrations.RenameField(model_name="turn", old_name="packed", new_name="detail"),
    ]
