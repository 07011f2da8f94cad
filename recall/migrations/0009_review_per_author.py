import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("recall", "0008_packed_detail"),
    ]

    operations = [
        migrations.AlterField(
            model_name="review",
            name="turn",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="reviews", to="recall.turn"
            ),
        ),
        migrations.AddConstraint(
            model_name="review",
            constraint=models.UniqueConstraint(fields=("turn", "author"), name="one_review_per_author"),
        ),
    ]
