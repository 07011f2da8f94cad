"""Which model the console talks to: the one in the environment, or else the one that an admin saved."""

import base64
from contextlib import suppress
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils.crypto import salted_hmac

from policies.prepared import Prepared
from recall.models import SavedEndpoint

_SAVED = Prepared(SavedEndpoint.objects.order_by("pk"))


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    key: str = field(default="", repr=False)


def configured(model: str = "") -> Endpoint | None:
    """The endpoint in force, with `model` in place of its default one if given."""
    endpoint = from_environment() or _saved()
    return replace(endpoint, model=model) if endpoint and model else endpoint


def from_environment() -> Endpoint | None:
    if not settings.MODEL_URL.strip():
        return None
    try:
        url = base_url(settings.MODEL_URL)
    except ValueError as error:
        raise ImproperlyConfigured(f"MEMORYCONSOLE_MODEL_URL {error}.") from None
    # A server with a single model takes any name.
    return Endpoint(url, settings.MODEL.strip() or "default", settings.MODEL_KEY.strip())


def with_saved_key(typed: Endpoint) -> Endpoint:
    """A blank key stands for the saved one, but only at the URL that it was saved for."""
    saved = _saved()
    return replace(typed, key=saved.key) if saved and saved.url == typed.url and not typed.key else typed


def save(endpoint: Endpoint) -> None:
    sealed = _cipher().encrypt(endpoint.key.encode()).decode() if endpoint.key else ""
    SavedEndpoint(pk=1, url=endpoint.url, model=endpoint.model, sealed_key=sealed).save()


def remove() -> None:
    SavedEndpoint.objects.all().delete()


def base_url(typed: str) -> str:
    """The URL that the protocol's paths are added to. Raises ValueError, which never repeats what was typed."""
    url = typed.strip().rstrip("/").removesuffix("/chat/completions")
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or " " in url or not url.isprintable():
        raise ValueError("must be a URL that starts with http:// or https://, such as http://localhost:11434/v1")
    if "@" in parts.netloc or "?" in url or "#" in url:
        raise ValueError("must hold no password, “?” or “#”; give the key separately")
    return url


def _saved() -> Endpoint | None:
    if not (row := _SAVED.first()):
        return None
    with suppress(InvalidToken):  # There is no key, or it was sealed with another installation's secret.
        return Endpoint(row.url, row.model, _cipher().decrypt(row.sealed_key).decode())
    return Endpoint(row.url, row.model)


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(salted_hmac("model key", "", algorithm="sha256").digest()))
