"""Stands in for 0002_search_index, which asks the current code for its SQL. This is what that gave when released."""

from django.db import migrations

SQLITE = [
    """CREATE VIRTUAL TABLE recall_passage_fts
       USING fts5(terms, content='', columnsize=0, detail=none, tokenize="ascii tokenchars '_'")""",
    "CREATE TABLE recall_passage_log (id INTEGER PRIMARY KEY AUTOINCREMENT, agent, first, last, nonce)",
    "CREATE INDEX recall_passage_log_agent ON recall_passage_log (agent)",
    """CREATE TRIGGER recall_passage_deleted AFTER DELETE ON recall_passage BEGIN
       INSERT INTO recall_passage_fts (recall_passage_fts, rowid, terms)
       VALUES ('delete', old.id, old.agent || '_' || replace(old.terms, ' ', ' ' || old.agent || '_'));
       INSERT INTO recall_passage_log (agent, first, last, nonce) VALUES (old.agent, old.id, old.id, random());
       END""",
]

SPREAD = "(mod(mod(id, 2147483648) * 1327217885, 2147483648))"
HEARD, PRIVATE = "traits & 2 = 0", "traits & 1 > 0"
PACKED = ("id", "observation_id", "session", "realm", "pool", "at", "speaker", "traits", "start", "stop", "length")
POSTGRESQL = [
    "CREATE EXTENSION IF NOT EXISTS vector",
    # Its cost keeps the planner on the index.
    f"""CREATE FUNCTION recall_lexemes(terms text, agent bigint, session bigint, pool bigint, traits integer)
        RETURNS tsvector LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 500 AS $$ BEGIN
        RETURN array_to_tsvector(string_to_array(terms, ' ') || ARRAY['_s' || session, '_' || agent || 'p' || pool]
            || CASE WHEN {PRIVATE} THEN ARRAY['_' || agent || 'private'] END);
        END $$""",
    f"""ALTER TABLE recall_passage ADD signs bit(512), ADD packed bytea
        GENERATED ALWAYS AS ({" || ".join(f"int8send({name})" for name in PACKED)}) STORED""",
    """CREATE INDEX recall_passage_words ON recall_passage
       USING gin (recall_lexemes(terms, agent, session, pool, traits)) WITH (gin_pending_list_limit = 64)""",
    """CREATE INDEX recall_passage_signs ON recall_passage USING hnsw (signs bit_hamming_ops)
       WITH (m = 8, ef_construction = 32)""",
    f"CREATE INDEX recall_passage_pool ON recall_passage (agent, realm, pool, {SPREAD}) INCLUDE (id) WHERE {HEARD}",
    f"CREATE INDEX recall_passage_session ON recall_passage (session, {SPREAD}) INCLUDE (id) WHERE {HEARD}",
    f"""CREATE INDEX recall_passage_private ON recall_passage (agent, realm, {SPREAD}) INCLUDE (id)
        WHERE {HEARD} AND {PRIVATE}""",
    f"CREATE INDEX recall_passage_order ON recall_passage (session, observation_id, id) WHERE {HEARD}",
    "CREATE INDEX recall_passage_time ON recall_passage (agent, at)",
]


def install(apps, schema_editor):
    for statement in SQLITE if schema_editor.connection.vendor == "sqlite" else POSTGRESQL:
        schema_editor.execute(statement, None)


class Migration(migrations.Migration):
    replaces = [("recall", "0002_search_index")]
    dependencies = [("recall", "0001_initial")]
    operations = [migrations.RunPython(install)]
