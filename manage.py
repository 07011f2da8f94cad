#!/usr/bin/env python
"""Takes the subcommands of `memoryconsole`, and Django's own."""

import os
import sys

from django.core.management import execute_from_command_line

from memoryconsole import cli

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] in ("-h", "--help", *cli.parser().get_default("commands")):
        cli.main()
    else:
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "memoryconsole.settings")
        execute_from_command_line()
