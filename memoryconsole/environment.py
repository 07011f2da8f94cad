"""The MEMORYCONSOLE_ variables. A wrong one stops start-up with its name and the fix, never with its value."""

import difflib
import os
import re
from importlib.util import find_spec
from ipaddress import ip_network
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

PREFIX = "MEMORYCONSOLE_"


def _url(example: str, *schemes: str, path: str = ".*", needs: str = "") -> AfterValidator:
    def check(text: str) -> str:
        try:
            parts = urlsplit(text)
            whole = parts.scheme in schemes and parts.port != 0 and re.fullmatch(path, parts.path)
        except ValueError:
            whole = False
        if not whole or (parts.scheme.startswith("http") and not parts.hostname):
            raise ValueError(f"should look like {example}")
        if needs and not find_spec(needs):
            raise ValueError("needs the postgres extra: pip install 'memoryconsole[postgres]'")
        return text

    return AfterValidator(check)


def _host(text: str) -> str:
    if not re.fullmatch(r"\*|[\w.-]+|\[[\da-fA-F:.]+\]", text):
        raise ValueError("takes host names with no scheme or port, such as memory.example.com,10.0.0.5")
    return text


def _network(text: str) -> str:
    try:
        return str(ip_network(text, strict=False))
    except ValueError:
        raise ValueError("takes addresses or networks, such as 127.0.0.1,10.0.0.0/24") from None


def _long(text: str) -> str:
    if len(text) < 32:
        raise ValueError("needs at least 32 characters; `openssl rand -hex 32` makes one")
    return text


_commas = BeforeValidator(lambda text: text.replace(",", " ").split())
_POSTGRES = "postgres://USER:PASSWORD@HOST:5432/NAME (percent-encode the password), or be unset for SQLite"


class Environment(BaseModel):
    """docs/settings.md says what each one does."""

    DATA_DIR: str = ""
    DATABASE_URL: Annotated[str, _url(_POSTGRES, "postgres", "postgresql", path="/[^/]+", needs="psycopg_pool")] = ""
    REDIS_URL: Annotated[
        str, _url("redis://HOST:6379/0", "redis", "rediss", "unix", path=r"/?\d*|/.*[./].*", needs="channels_redis")
    ] = ""
    SECRET_KEY: Annotated[str, AfterValidator(_long)] = ""
    PUBLIC_URL: Annotated[str, _url("https://memory.example.com, with no path", "http", "https", path="/?")] = ""
    ALLOWED_HOSTS: Annotated[list[Annotated[str, AfterValidator(_host)]], _commas] = []
    PROXIES: Annotated[list[Annotated[str, AfterValidator(_network)]], _commas] = []
    MODEL_URL: Annotated[str, _url("https://api.openai.com/v1", "http", "https")] = ""
    MODEL: str = ""
    MODEL_KEY: str = ""
    EMBEDDING_MODEL: str = "ibm-granite/granite-embedding-107m-multilingual"
    METRICS_KEY: Annotated[str, AfterValidator(_long)] = ""
    LOG_LEVEL: Annotated[Literal["info", "warning", "error"], BeforeValidator(str.lower)] = "warning"
    RATE_LIMIT: int = Field(60_000, ge=1)
    MAX_IN_FLIGHT: int = Field(256, ge=1, le=4096)
    MAX_UPLOAD_MB: int = Field(1024, ge=2)


def read() -> Environment:
    given = {name.removeprefix(PREFIX): text.strip() for name, text in os.environ.items() if name.startswith(PREFIX)}
    # Other programs share the prefix, so only a near miss counts as a mistake.
    for name in given.keys() - Environment.model_fields.keys():
        for meant in difflib.get_close_matches(name.upper(), Environment.model_fields, n=1, cutoff=0.82):
            raise ImproperlyConfigured(f"{PREFIX}{name} is not a setting. Did you mean {PREFIX}{meant}?")
    try:
        return Environment.model_validate({name: text for name, text in given.items() if text})
    except ValidationError as problem:
        raise ImproperlyConfigured("\n".join(dict.fromkeys(map(_describe, problem.errors())))) from None


def _describe(error: Any) -> str:
    return f"{PREFIX}{error['loc'][0]} {error['msg'].removeprefix('Value error, ').removeprefix('Input ')}"
