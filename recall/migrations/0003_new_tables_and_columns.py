"""PostgreSQL cannot alter a table whose rows changed in the same transaction, so the data follows in later steps."""

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("policies", "0002_pauses_and_labels"), ("recall", "0002_search_index")]
    operations = [
        migrations.AddField(
            model_name="observation",
            name="labels",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="observation",
            name="pinned",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.CreateModel(
            name="Alias",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=32, unique=True)),
                ("person", models.TextField(db_index=True)),
                ("name", models.TextField()),
                ("folded", models.TextField()),
                ("last_seen", models.DateTimeField(db_index=True)),
                (
                    "chat",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="aliases", to="policies.chat"
                    ),
                ),
            ],
        ),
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
        migrations.AddField(
            model_name="observation",
            name="echo_of",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="echoes",
                to="recall.observation",
            ),
        ),
        migrations.AlterField(
            model_name="turn",
            name="reason",
            field=models.CharField(
                choices=[
                    ("incognito", "The chat is incognito"),
                    ("disabled", "Memory is switched off"),
                    ("not_interactive", "No person wrote this in a lasting chat"),
                    ("no_person", "The request names no person, in user or X-Memory-User"),
                    ("paused", "Memory is paused here"),
                    ("chat_denied", "The chat is denied"),
                    ("chat_id_not_allowed", "The chat is not on the allowlist"),
                    ("chat_id_unknown", "The chat has no id to match the allowlist"),
                    ("agent_not_targeted", "The agent targets no such chat"),
                    ("chat_type_not_allowed", "This type of chat is not allowed"),
                    ("rollout_holdout", "The rollout has not reached this chat"),
                ],
                default="",
                max_length=32,
            ),
        ),
        migrations.AddIndex(
            model_name="observation",
            index=models.Index(
                condition=models.Q(
                    ("muted", True),
                    models.Q(("edited_at__isnull", False), models.Q(("type", "conversation"), _negated=True)),
                    _connector="OR",
                ),
                fields=["agent", "pool"],
                name="withdrawn_observations",
            ),
        ),
        migrations.AddIndex(
            model_name="observation",
            index=models.Index(
                condition=models.Q(("echo_of__isnull", False)), fields=["echo_of"], name="hidden_echoes"
            ),
        ),
        migrations.RenameField(model_name="turn", old_name="context", new_name="old_context"),
        migrations.RemoveIndex(
            model_name="recalled",
            name="recalled_by_lane",
        ),
        migrations.RemoveIndex(
            model_name="observation",
            name="trusted_notes",
        ),
        migrations.AddIndex(
            model_name="observation",
            index=models.Index(
                condition=models.Q(("trusted", True)), fields=["agent", "pool", "realm"], name="trusted_by_pool"
            ),
        ),
        migrations.AddIndex(
            model_name="observation",
            index=models.Index(condition=models.Q(("trusted", True)), fields=["session"], name="trusted_by_session"),
        ),
        migrations.AddField(
            model_name="erasure",
            name="realm",
            field=models.CharField(default="", max_length=64),
        ),
    ]
