import sys
from argparse import Namespace
from pathlib import Path

from tqdm import tqdm

from memoryconsole.commands import Refusal
from memoryconsole.models import Activity, ApiKey
from recall.search import backlog, embedding
from recall.transfer.importers.records import Options
from recall.transfer.importers.report import Report, counted
from recall.transfer.importers.run import Import


def run(arguments: Namespace) -> None:
    paths = [Path(name) for name in arguments.files]
    if missing := next((path for path in paths if not path.exists()), None):
        raise Refusal(f"there is no file {missing}")
    try:
        options = Options.checked(arguments.agent, arguments.person, arguments.shared, arguments.session_key)
    except ValueError as error:
        raise Refusal(error) from None
    with tqdm(desc="Importing", total=1, bar_format="{l_bar}{bar}| {elapsed}<{remaining}", delay=1, leave=False) as bar:
        report = Import(
            options,
            actor="command line",
            key_names=ApiKey.portable_names(),
            dry_run=arguments.dry_run,
            progress=lambda share: bar.update(share - bar.n),
        ).files(paths)
    _tell(report, "Would import" if arguments.dry_run else "Imported")
    if not arguments.dry_run:
        for agent, counts in sorted(report.agents.items()):
            Activity.log("command line", "Imported", agent=agent, detail=counts.summary)
        if not arguments.no_embed and report.agents:
            _embed()
    if report.bad:
        raise Refusal(f"{counted(report.bad, 'problem')}, listed above. Everything else was read")


def _tell(report: Report, verb: str) -> None:
    for name, format in report.formats.items():
        print(f"{name}: {format}")
    if report.agents:
        print(f"{'Agents' if len(report.agents) > 1 else 'Agent'}: {', '.join(sorted(report.agents))}")
    print(f"{verb} {report.summary}.", *report.remarks, sep="\n", flush=True)
    for warning in report.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    for place, cause in report.problems:
        print(f"{place}: {cause}", file=sys.stderr)
    if unlisted := report.bad - len(report.problems):
        print(f"... and {unlisted:,} more", file=sys.stderr)


def _embed() -> None:
    if not (waiting := backlog.pending()):
        return
    embedding.load()
    if embedding.status() != "ready":
        print("The embedding model is unavailable. Keywords find these memories now; a server embeds them once it can.")
        return
    with tqdm(desc="Embedding", total=waiting, unit=" memories") as bar:
        while embedded := backlog.embed_some():
            bar.update(embedded)
        bar.update(max(waiting - bar.n, 0))  # A running server has done the rest.
