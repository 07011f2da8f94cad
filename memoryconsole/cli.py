"""The `memoryconsole` command. Django loads only once the arguments are understood, so that help is instant."""

import argparse
import os
import sys
from importlib import import_module

from memoryconsole.commands import Refusal


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="memoryconsole", description="Long-term memory for chat agents.")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, module: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(module=module)
        return sub

    serve = command("serve", "serve", "Run the console and the API.")
    serve.add_argument("--host", default="127.0.0.1")
    serve.add_argument("--port", type=int, default=8000)
    serve.add_argument("--demo", action="store_true", help="load the demo agent, and print a sign-in link")

    login = command("login", "login", "Print a one-time sign-in link.")
    login.add_argument("user", nargs="?", help="default: the first admin")

    key = command("key", "key", "Make an API key.")
    key.add_argument("action", choices=["create"])
    key.add_argument("name")
    key.add_argument("--role", choices=["gateway", "proxy", "admin"], required=True)
    key.add_argument("--agent", default="", help="limit the key to this agent; a proxy key needs one")

    plugin = command("plugin", "plugin", "Write out the OpenClaw plugin, and print the settings to paste.")
    plugin.add_argument("folder", nargs="?", help="default: ~/.openclaw/memory-console")
    plugin.add_argument("--url", help="where OpenClaw reaches the console; default: where it last listened")
    plugin.add_argument("--key", help="a gateway key; default: a new one")

    load = command("import", "import_", "Import messages and notes. The format is told from the content.")
    load.add_argument(
        "files", nargs="+", metavar="FILE", help="a file, a zip, or the folder of an export or an OpenClaw workspace"
    )
    load.add_argument("--agent", default="", help="the agent, where a file does not name one")
    owner = load.add_mutually_exclusive_group()
    owner.add_argument(
        "--person", default="", help="owns notes, and chats that name no sender, such as ChatGPT's: telegram:777"
    )
    owner.add_argument("--shared", action="store_true", help="make notes visible in every chat of the agent")
    load.add_argument("--session-key", default="", help="the session of an OpenClaw transcript that names none")
    load.add_argument("--dry-run", action="store_true", help="report what would be imported, and store nothing")
    load.add_argument("--no-embed", action="store_true", help="leave embedding to the server")

    export = command("export", "export", "Write memories and policies as JSON Lines that import reads back.")
    export.add_argument("--agent", default="", help="default: every agent")
    export.add_argument("-o", "--output", default="-", metavar="FILE", help="default: standard output")

    backup = command("backup", "backup", "Write the whole store to one file. Safe beside a running server.")
    backup.add_argument("file", help="a new file, or a folder to put a dated one in")
    backup.add_argument("--replace", action="store_true", help="overwrite the file if it exists")

    restore = command("restore", "restore", "Fill the store from a backup. Stop the server first.")
    restore.add_argument("file")
    move = command("move", "move", "Copy the data folder's SQLite store to MEMORYCONSOLE_DATABASE_URL.")
    for filling in (restore, move):
        filling.add_argument("--replace", action="store_true", help="discard what the store holds now")

    top.set_defaults(commands=list(commands.choices))
    return top


def main() -> None:
    arguments = parser().parse_args()
    os.environ["DJANGO_SETTINGS_MODULE"] = "memoryconsole.settings"
    from memoryconsole import startup

    try:
        with startup.prepared(restoring=arguments.command == "restore"):
            import_module(f"memoryconsole.commands.{arguments.module}").run(arguments)
    except Refusal as refusal:
        sys.exit(f"memoryconsole: {refusal}")
    except KeyboardInterrupt:
        sys.exit(130)
