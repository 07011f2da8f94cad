"""OpenClaw's active-memory settings, read from openclaw.json."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pydantic
import pyjson5
from pydantic.alias_generators import to_camel

from policies.chats import AGENT_NAME
from policies.list_files import Unreadable, unwrapped
from policies.policy import Policy

PLUGIN = "active-memory"
# The fields that OpenClaw has too, under their names in camel case.
FIELDS = (
    "enabled", "mode", "allowed_chat_types", "allowed_chat_ids", "denied_chat_ids", "model", "query_mode",
    "prompt_style", "prompt_override", "prompt_append", "timeout_ms", "max_summary_chars", "recent_user_turns",
    "recent_assistant_turns", "recent_user_chars", "recent_assistant_chars", "circuit_breaker_max_timeouts",
    "circuit_breaker_cooldown_ms",
)  # fmt: skip
MAX_AGENTS = 200

Path = tuple[str | int, ...]
ENTRY: Path = ("plugins", "entries", PLUGIN)
CONFIG: Path = (*ENTRY, "config")
REMEMBER: Path = ("memory", "search", "rememberAcrossConversations")
_KINDS = {bool: "true or false", str: "text", list: "a list", dict: "an object"}


@dataclass
class Imported:
    policies: dict[str, dict[str, Any]] = field(default_factory=dict)  # The fields to set, by agent.
    unused: list[str] = field(default_factory=list)  # The keys that have no counterpart. Never their values.
    notes: list[str] = field(default_factory=list)


class _Settings:
    """A parsed file, which remembers the keys that were asked for."""

    def __init__(self, root: Any) -> None:
        self.root = root
        self.asked: set[Path] = set()

    def get(self, path: Path, kind: type | None = None, default: Any = None) -> Any:
        node = self.root
        for depth, key in enumerate(path):
            if isinstance(key, str) and not isinstance(node, dict):
                raise Unreadable(f"{_dotted(path[:depth]) or 'The file'} must be an object.")
            if isinstance(key, str):
                _refuse_lookalikes(node, path[:depth], key)
            if (node := node[key] if isinstance(key, int) else node.get(key)) is None:
                return default
        if kind and not isinstance(node, kind):
            raise Unreadable(f"{_dotted(path)} must be {_KINDS[kind]}.")
        self.asked.add(path)
        return node

    def unused(self) -> Iterator[str]:
        entered = {path[:depth] for path in self.asked for depth in range(len(path))} | {CONFIG}

        def walk(node: Any, path: Path) -> Iterator[str]:
            if not path or path in entered:
                for key, child in node.items() if isinstance(node, dict) else enumerate(node or ()):
                    yield from walk(child, (*path, key))
            elif path not in self.asked:
                yield _dotted(path)

        return walk(self.root, ())


def read(text: str, *, one_owner: bool = False, redact: Callable[[str], str] = str) -> Imported:
    """The policy that the file gives each of its agents. Raises Unreadable."""
    settings, result = _Settings(_parse(text)), Imported()
    if not any(settings.get((key,)) is not None for key in ("plugins", "agents", "memory", "session", "gateway")):
        raise Unreadable("This has none of openclaw.json's sections. Give the whole file, with its “plugins” section.")
    settings.asked.clear()
    shared = _shared_fields(settings, redact)
    if why_off := _why_off(settings):
        shared["enabled"] = False
        result.notes.append(f"{why_off}, so active memory is off in this file, and in these drafts.")
    if shared["model"]:
        result.notes.append("The recall model keeps OpenClaw's name for it. Check that your endpoint knows that name.")
    targeted = [name.strip() for name in _texts(settings, (*CONFIG, "agents"))]
    for name in targeted:
        if name != name.lower() or not re.fullmatch(AGENT_NAME, name):
            result.notes.append(
                f"“{redact(name)[:64]}” in “agents” targets nobody: OpenClaw wants an exact, lower-case id."
            )
    remember = settings.get(REMEMBER, bool, _remembers_by_default(settings))
    for name, path in _agents(settings, targeted).items():
        remembers = settings.get((*path, *REMEMBER), bool, remember) if path else remember
        across = ("all_private" if one_owner else "same_person") if remembers else "off"
        result.policies[name] = shared | {"advanced": name in targeted, "remember_across": across}
    result.unused = [redact(key) for key in settings.unused()]
    return result


def _parse(text: str) -> Any:
    if not (text := unwrapped(text)).strip():
        raise Unreadable("There is nothing in it. Choose the file, or paste its text.")
    # People paste sections without the outer braces. The line break ends a last comment.
    if re.match(r"""\s*["']?\w+["']?\s*:""", text):
        text = f"{{{text}\n}}"
    try:
        root = pyjson5.decode(text, maxdepth=64)
        json.dumps(root, ensure_ascii=False).encode()
    except (pyjson5.Json5Exception, ValueError) as error:
        # The library's own message may quote the file, and so a secret.
        near = re.search(r"near (\d+)", getattr(error, "message", ""))
        place = f" near line {text.count(chr(10), 0, int(near[1])) + 1}" if near else ""
        raise Unreadable(f"This is not valid JSON5{place}. Look for a missing comma, quote or brace.") from None
    return root


def _refuse_lookalikes(node: dict[str, Any], path: Path, key: str) -> None:
    """A setting that is misspelt or kept in another file must not pass for one that is unset."""
    if "$include" in node:
        raise Unreadable(f"{_dotted((*path, '$include'))} names another file. Paste that file's settings in its place.")
    if key not in node and len(node) < 1000:
        for other in node:
            if re.sub(r"[\W_]", "", other).lower() == key.replace("-", "").lower():
                raise Unreadable(f"{_dotted((*path, other))} is not a key of OpenClaw's. It is spelt “{key}”.")


def _shared_fields(settings: _Settings, redact: Callable[[str], str]) -> dict[str, Any]:
    given = {name: value for name in FIELDS if (value := settings.get((*CONFIG, to_camel(name)))) is not None}
    settings.get((*CONFIG, "enabled"), bool)
    for name in ("allowed_chat_ids", "denied_chat_ids"):
        for entry in _texts(settings, (*CONFIG, to_camel(name))):
            if "${" in entry:
                raise Unreadable(f"{to_camel(name)} holds an environment variable. Write the id in its place.")
    if given.get("allowed_chat_types") == []:
        del given["allowed_chat_types"]
    for name in given.keys() & {"model", "prompt_override", "prompt_append"}:
        given[name] = redact(settings.get((*CONFIG, to_camel(name)), str))
    try:
        return Policy.model_validate(given).model_dump(include=set(FIELDS))
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        place = _dotted((*CONFIG, to_camel(str(first["loc"][0]))))
        raise Unreadable(f"{place}: {first['msg'].removeprefix('Value error, ')}.") from None


def _why_off(settings: _Settings) -> str:
    allowed = _texts(settings, ("plugins", "allow"))
    causes = {
        f"There is no “{PLUGIN}” entry under plugins": settings.get(ENTRY, dict) is None,
        f"The “{PLUGIN}” entry is not enabled": not settings.get((*ENTRY, "enabled"), bool, True),
        "All plugins are disabled": not settings.get(("plugins", "enabled"), bool, True),
        f"plugins.deny holds “{PLUGIN}”": PLUGIN in _texts(settings, ("plugins", "deny")),
        f"plugins.allow leaves out “{PLUGIN}”": allowed and PLUGIN not in allowed,
    }
    return next((cause for cause, holds in causes.items() if holds), "")


def _remembers_by_default(settings: _Settings) -> bool:
    bindings = range(len(settings.get(("bindings",), list, [])))
    scopes = [settings.get(("bindings", at, "session", "dmScope"), str) for at in bindings]
    return settings.get(("session", "dmScope"), str, "main") == "main" and not any(scopes)


def _agents(settings: _Settings, targeted: list[str]) -> dict[str, Path]:
    """Each agent's name, and where its own settings are."""
    found: dict[str, Path] = {
        name: ("agents", "entries", name) for name in settings.get(("agents", "entries"), dict, {})
    }
    for at in range(len(settings.get(("agents", "list"), list, []))):
        found[settings.get(("agents", "list", at, "id"), str, "")] = ("agents", "list", at)
    for name, path in found.items():
        settings.get(path, dict)
        settings.asked.add((*path, "id"))
        if not re.fullmatch(AGENT_NAME, name):
            raise Unreadable(f"{_dotted(path)} has no usable id. Use up to 64 letters, digits, dots and dashes.")
    named: dict[str, Path] = {name.lower(): () for name in targeted if re.fullmatch(AGENT_NAME, name)}
    agents = {**named, **{name.lower(): path for name, path in found.items()}} if found else {"main": (), **named}
    if len(agents) > MAX_AGENTS:
        raise Unreadable(f"This names {len(agents):,} agents. At most {MAX_AGENTS} can be imported at once.")
    return agents


def _texts(settings: _Settings, path: Path) -> list[str]:
    return [item for item in settings.get(path, list, []) if isinstance(item, str) and item.strip()]


def _dotted(path: Path) -> str:
    return ".".join(str(key)[:64] for key in path)
