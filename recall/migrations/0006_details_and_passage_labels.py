from django.db import migrations, models

FIELDS = {
    "person": models.BigIntegerField(db_default=0),
    "label": models.IntegerField(db_default=0),
    "version": models.IntegerField(db_default=0),
}
MARKS = "((label & 255) | (traits & 1048576))"


def add_columns(apps, schema_editor):
    """In place: for each of them, Django would copy SQLite's whole table."""
    for name, field in FIELDS.items():
        kind = field.db_type(schema_editor.connection)
        schema_editor.execute(f"ALTER TABLE recall_passage ADD COLUMN {name} {kind} DEFAULT 0 NOT NULL")
    existing = schema_editor.connection.introspection.get_constraints(
        schema_editor.connection.cursor(), "recall_passage"
    )
    for name, index in existing.items():
        if index["index"] and index["columns"] == ["model"]:
            schema_editor.execute(f"DROP INDEX {name}")
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.execute(
            f"CREATE INDEX recall_passage_marks ON recall_passage (agent, person, {MARKS}, at) WHERE {MARKS} > 0"
        )
        schema_editor.execute(f"CREATE INDEX recall_passage_marked ON recall_passage (agent, at) WHERE {MARKS} > 0")


class Migration(migrations.Migration):
    dependencies = [("recall", "0005_pack_details")]
    operations = [
        migrations.RemoveField(model_name="turn", name="detail"),
        migrations.RenameField(model_name="turn", old_name="packed", new_name="detail"),
        migrations.SeparateDatabaseAndState(
            database_operations=[migrations.RunPython(add_columns)],
            state_operations=[
                *(migrations.AddField("passage", name, field) for name, field in FIELDS.items()),
                migrations.AlterField("passage", "model", models.BigIntegerField(db_default=0)),
            ],
        ),
        migrations.AddIndex(
            "passage", models.Index(fields=["version", "model", "agent", "pool", "id"], name="passages_waiting")
        ),
    ]
