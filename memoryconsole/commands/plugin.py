import sys
from argparse import Namespace
from pathlib import Path

from memoryconsole import connections
from memoryconsole.access import links
from memoryconsole.commands import Refusal
from memoryconsole.models import Activity, ApiKey


def run(arguments: Namespace) -> None:
    url = (arguments.url or links.server_url()).rstrip("/")
    if not url.startswith(("http://", "https://")):
        raise Refusal("--url must start with http:// or https://")
    folder = Path(arguments.folder or connections.PLUGIN_FOLDER).expanduser().resolve()
    try:
        _write(folder)
    except OSError as error:
        raise Refusal(f"cannot write to {folder}: {error.strerror}") from None
    if not (key := arguments.key):
        key = ApiKey.issue("OpenClaw", ApiKey.Role.GATEWAY)[1]
        Activity.log("command line", "Created a key", detail="OpenClaw")
    print(f"Wrote the plugin to {folder}. Merge this into openclaw.json:\n", file=sys.stderr, flush=True)
    print(connections.openclaw(url, key, str(folder)), flush=True)
    print(
        '\nLeave out "channels" if you do not use WhatsApp. '
        f'If plugins.allow or tools.allow lists anything, add "{connections.PLUGIN}" to it. '
        'Under a tools.profile other than "full", add it to tools.alsoAllow. Then restart the gateway.',
        file=sys.stderr,
    )


def _write(folder: Path) -> None:
    manifest = folder / "openclaw.plugin.json"
    ours = manifest.exists() and f'"{connections.PLUGIN}"'.encode() in manifest.read_bytes()
    if not ours and (taken := [file.name for file in connections.PLUGIN_FILES if (folder / file.name).exists()]):
        raise Refusal(f"{folder} holds a {taken[0]} that is not this plugin's. Name another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for file in connections.PLUGIN_FILES:
        (folder / file.name).write_bytes(file.read_bytes())
