from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.db import OperationalError
from django.utils import timezone

from memoryconsole.commands import Refusal
from memoryconsole.databases import backups
from memoryconsole.models import Activity


def run(arguments: Namespace) -> None:
    file = Path(arguments.file).expanduser().absolute()
    if file.is_dir():
        file /= f"memoryconsole-{timezone.now():%Y%m%d-%H%M%S}.sqlite3"
    if file.resolve().parent == settings.DATA_DIR:
        raise Refusal("write the backup outside the data folder, or it is lost along with it")
    if file.exists() and not arguments.replace:
        raise Refusal(f"{file} exists. Choose another name, or add --replace")
    try:
        backups.back_up(file)
    except backups.Unfit as reason:
        raise Refusal(reason) from None
    except OSError as error:
        raise Refusal(f"cannot write to {file.parent}: {error.strerror}") from None
    with suppress(OperationalError):  # The store's own disk may be full, which is a good time for a backup.
        Activity.log("command line", "Made a backup", detail=str(file))
    print(file)
