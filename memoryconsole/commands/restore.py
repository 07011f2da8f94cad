from argparse import Namespace
from pathlib import Path

from memoryconsole.commands import Refusal
from memoryconsole.databases import backups
from memoryconsole.models import Activity
from recall.models import Observation, Turn


def run(arguments: Namespace) -> None:
    file = Path(arguments.file).expanduser().absolute()
    was_empty = backups.is_empty()
    try:
        backups.restore(file, replace=arguments.replace)
    except backups.Unfit as reason:
        raise Refusal(reason) from None
    Activity.log("command line", "Restored a backup", detail=str(file))
    print(f"Restored {Observation.objects.count():,} memories and {Turn.objects.count():,} turns.")
    if was_empty:
        print(
            "This store was empty, so it knows of no erasure or revoked key since the backup. Repeat any that you made."
        )
    else:
        print("What was erased or revoked in the store that it replaces stays so.")
