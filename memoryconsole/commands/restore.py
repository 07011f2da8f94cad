from argparse import Namespace
from pathlib import Path

from memoryconsole.commands import Refusal
from memoryconsole.databases import backups
from memoryconsole.models import Activity
from recall.models import Observation, Turn


def run(arguments: Namespace) -> None:
    file = Path(arguments.file).expanduser().absolute()
    try:
        backups.restore(file, replace=arguments.replace)
    except backups.Unfit as reason:
        raise Refusal(reason) from None
    Activity.log("command line", "Restored a backup", detail=str(file))
    print(f"Restored {Observation.objects.count():,} memories and {Turn.objects.count():,} turns.")
    print("Whatever was erased or revoked after the backup was made is back. Erase or revoke it again.")
