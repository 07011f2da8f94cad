"""On PostgreSQL, a log of the passages that each transaction changed."""

from django.db import migrations

STATEMENTS = [
    """CREATE TABLE recall_passage_log (
       agent bigint NOT NULL, ids bytea NOT NULL,
       xid xid8 NOT NULL DEFAULT pg_current_xact_id(), at timestamptz NOT NULL DEFAULT clock_timestamp())""",
    "CREATE INDEX recall_passage_log_agent ON recall_passage_log (agent, xid)",
    """CREATE FUNCTION recall_log_passages() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
       INSERT INTO recall_passage_log (agent, ids)
       SELECT agent, string_agg(int8send(id), '') FROM changed GROUP BY agent;
       RETURN NULL;
       END $$""",
    *(
        f"""CREATE TRIGGER recall_passage_{name} AFTER {event} ON recall_passage REFERENCING {rows} TABLE AS changed
            FOR EACH STATEMENT EXECUTE FUNCTION recall_log_passages()"""
        for name, event, rows in [
            ("added", "INSERT", "NEW"),
            ("changed", "UPDATE", "NEW"),
            ("deleted", "DELETE", "OLD"),
        ]
    ),
]


def install(apps, schema_editor):
    if schema_editor.connection.vendor == "postgresql":
        for statement in STATEMENTS:
            schema_editor.execute(statement, None)


class Migration(migrations.Migration):
    dependencies = [("recall", "0007_mend_old_rows")]
    operations = [migrations.RunPython(install)]
