"""JSON in and out, for the native API and Engram's."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

import orjson
from django.http import HttpRequest
from ninja.parser import Parser
from ninja.renderers import BaseRenderer

MAX_FIELDS = 1000  # In one object. Each unknown one would cost an error of its own.
_ESCAPED_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")


def parse(body: bytes) -> Any:
    """Raises ValueError, with a cause that quotes nothing of the body."""
    try:
        value = json.loads(body.decode("utf-8-sig"), strict=False, parse_constant=lambda name: None, object_hook=_few)
        if _ESCAPED_SURROGATE.search(body):  # A JavaScript client that cuts a text may send half of an emoji.
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8") from None
    except json.JSONDecodeError as error:
        said = error.msg.lower().removesuffix(" at")
        raise ValueError(f"it is not valid JSON: {said} at character {error.pos + 1}") from None
    except RecursionError:
        raise ValueError("its JSON is nested too deeply") from None
    return value


def _few(fields: dict[str, Any]) -> dict[str, Any]:
    if len(fields) > MAX_FIELDS:
        raise ValueError(f"an object has more than {MAX_FIELDS:,} fields")
    return fields


def describe(errors: Iterable[Mapping[str, Any]]) -> str:
    """Each field with its cause. The rejected value is left out, since it may be private."""
    lines = []
    for each in list(errors)[:10]:
        place = each["loc"][2:] if each["loc"][:1] == ("body",) else each["loc"]
        lines.append(f"{'.'.join(map(str, place)) or 'body'}: {each['msg'].removeprefix('Value error, ')}")
    return "; ".join(lines)


class JsonParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return parse(request.body)


class JsonRenderer(BaseRenderer):
    media_type = "application/json"

    def render(self, request: HttpRequest, data: Any, *, response_status: int) -> bytes:
        return orjson.dumps(data, option=orjson.OPT_UTC_Z)
