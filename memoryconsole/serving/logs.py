"""Log lines with no message text, key or sign-in token in them.

An exception's message may quote anything, and so may what another library logs. So of an exception only the
type and the place are kept, and of a library's line only the wording that stands in its source.
"""

import logging
import re
import traceback
from collections.abc import Mapping

from recall.text.redaction import REDACTED, redact

_OURS = ("memoryconsole", "policies", "recall")
_TOKEN_IN_PATH = re.compile(r"(/(?:engram|sign-in|guest)/)[^/\s<]+")


class Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = f"{self.formatTime(record)} {record.levelname} {record.name}: {_message(record)}"
        error = record.exc_info[1] if record.exc_info else None
        return f"{line}\n{_trace(error)}" if error else line


def _message(record: logging.LogRecord) -> str:
    if record.name.startswith("django.security.DisallowedHost"):
        return "Refused a host name that is not in MEMORYCONSOLE_ALLOWED_HOSTS"
    if request := getattr(record, "request", None):
        route = getattr(getattr(request, "resolver_match", None), "route", "?")
        return f"{getattr(record, 'status_code', '')} for /{route}"
    if not record.name.startswith(_OURS):
        return str(record.msg) if record.args else f"see {record.pathname}, line {record.lineno}"
    text = str(record.msg)
    if isinstance(record.args, Mapping):
        text %= record.args
    elif record.args:
        text %= tuple(_name(each) if isinstance(each, BaseException) else each for each in record.args)
    return redact(_TOKEN_IN_PATH.sub(rf"\1{REDACTED}", text))


def _trace(error: BaseException | None) -> str:
    chain: list[BaseException] = []
    while error and error not in chain:
        chain.insert(0, error)
        error = error.__cause__ or error.__context__ or next(iter(getattr(error, "exceptions", ())), None)
    return "\n".join("".join(traceback.format_tb(each.__traceback__)) + _name(each) for each in chain)


def _name(error: BaseException) -> str:
    codes = (getattr(error, name, None) for name in ("sqlite_errorname", "sqlstate", "strerror"))
    return " ".join([type(error).__name__, *(f"({code})" for code in codes if code)])
