"""The `memoryconsole` command. Django loads only once the arguments are understood, so that help is instant."""

import argparse
import os
import sys
from importlib import import_module


class Refusal(Exception):
    """Ends a command with this message and no traceback."""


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
    key.add_argument("--role", choices=["gateway", "admin"], required=True)
    key.add_argument("--agent", default="", help="limit the key to this agent")

    top.set_defaults(commands=list(commands.choices))
    return top


def main() -> None:
    arguments = parser().parse_args()
    os.environ["DJANGO_SETTINGS_MODULE"] = "memoryconsole.settings"
    try:
        with import_module("memoryconsole.startup").prepared():
            import_module(f"memoryconsole.commands.{arguments.module}").run(arguments)
    except Refusal as refusal:
        sys.exit(f"memoryconsole: {refusal}")
    except KeyboardInterrupt:
        sys.exit(130)
