import hashlib
import json

from django.db import migrations

OLD, NEW = 5, 12
NOTE = (
    "The default for memories per turn rose from 5 to 12, because each now takes one short line. "
    "The profile, outcome notes and a limit on the context's length are new, and start at their defaults."
)
ADDED = {"profile": True, "outcome_notes": True, "max_context_chars": 2400}


def raise_default(apps, schema_editor):
    for agent in apps.get_model("policies", "Agent").objects.all():
        current = agent.versions.filter(number=agent.version).first()
        if not current or current.values.get("max_memories") != OLD:
            continue
        values = ADDED | current.values | {"max_memories": NEW}
        # A policy is loaded by its digest, so new values need a new one.
        agent.policy_digest = hashlib.blake2b(json.dumps(values, sort_keys=True).encode(), digest_size=16).hexdigest()
        agent.version += 1
        agent.save(update_fields=["version", "policy_digest"])
        agent.versions.create(
            number=agent.version, digest=agent.policy_digest, values=values, author="Memory Console", note=NOTE
        )
        # A draft holds only what it changes, so it follows. It has no conflict with this version.
        agent.drafts.filter(based_on=current.number).update(based_on=agent.version)
        for draft in agent.drafts.filter(values__max_memories=OLD):
            del draft.values["max_memories"]
            draft.save(update_fields=["values"])


class Migration(migrations.Migration):
    dependencies = [("policies", "0002_pauses_and_labels")]

    operations = [migrations.RunPython(raise_default, migrations.RunPython.noop)]
