from argparse import Namespace

from django.conf import settings
from django.db import connection

from memoryconsole.commands import Refusal
from memoryconsole.databases import backups, sqlite
from memoryconsole.models import Activity
from recall.models import Observation, Turn


def run(arguments: Namespace) -> None:
    if connection.vendor == "sqlite":
        raise Refusal("set MEMORYCONSOLE_DATABASE_URL to the PostgreSQL database that the store is to move to")
    file = settings.SQLITE["NAME"]
    try:
        with backups.stopped(sqlite):
            backups.restore(file, replace=arguments.replace)
    except backups.Unfit as reason:
        raise Refusal(reason) from None
    Activity.log("command line", "Moved the store to PostgreSQL")
    print(f"Moved {Observation.objects.count():,} memories and {Turn.objects.count():,} turns to PostgreSQL.")
    print(f"No erasure reaches {file} from now on. Delete it once the server runs well.")
