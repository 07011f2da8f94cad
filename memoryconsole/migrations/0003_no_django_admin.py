from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("memoryconsole", "0002_keys_links_and_forms")]

    operations = [
        # Its rows point at users, who could then never be removed.
        migrations.RunSQL("DROP TABLE IF EXISTS django_admin_log"),
        # Nobody knows who made these, so they could outlive their maker.
        migrations.RunSQL("DELETE FROM memoryconsole_signinlink WHERE user_id IS NOT NULL"),
    ]
