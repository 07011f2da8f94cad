"""The policy's fields as a form. Their titles, help and limits come from the policy itself."""

from typing import Any, get_args

import pydantic
from django import forms
from django.forms.boundfield import BoundField

from memoryconsole.pages.rollout.wording import CHOICES
from policies.agents import LISTS
from policies.policy import Policy, PromptStyle

GROUPS = {
    "Who gets memory": ("enabled", "advanced", "allowed_chat_types", "remember_across"),
    "Staging": ("shadow", "rollout_percent"),
    "What comes back": (
        *("mode", "pointers", "profile", "outcome_notes", "max_context_chars", "max_memories"),
        *("timeout_ms", "intent_phrases"),
    ),
    "What is kept": ("capture", "retention_days", "audit_days", "time_zone"),
}
_GROUPED = {*LISTS, *(name for names in GROUPS.values() for name in names)}
SUB_AGENT = tuple(name for name in Policy.model_fields if name not in _GROUPED)


class Lines(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, tuple) else value

    def clean(self, value: Any) -> list[str]:
        return super().clean(value).splitlines()


class PolicyForm(forms.Form):
    """It remembers what it showed, so that a field left alone never undoes somebody else's change."""

    version = forms.IntegerField(widget=forms.HiddenInput, required=False, min_value=1, max_value=2**31 - 1)

    def __init__(self, data: Any, *, policy: Policy, version: int, read_only: bool) -> None:
        super().__init__(data, initial=policy.model_dump() | {"version": version})
        self.policy = policy
        for name, described in Policy.model_fields.items():
            if name not in LISTS:
                field = self.fields[name] = _field(name)
                field.label, field.help_text = described.title, described.description or ""
                field.show_hidden_initial, field.disabled = True, read_only

    @property
    def groups(self) -> dict[str, list[BoundField]]:
        return {title: [self[name] for name in names] for title, names in GROUPS.items()}

    @property
    def sub_agent(self) -> list[BoundField]:
        return [self[name] for name in SUB_AGENT]

    @property
    def sub_agent_errors(self) -> bool:
        return not self.errors.keys().isdisjoint(SUB_AGENT)

    @property
    def edited(self) -> dict[str, Any]:
        values = {name: self.cleaned_data[name] for name in self.changed_data if name in self.cleaned_data}
        values.pop("version", None)
        return {name: each.replace("\r\n", "\n") if isinstance(each, str) else each for name, each in values.items()}

    def clean(self) -> None:
        try:
            self.policy.changed(**self.edited)
        except pydantic.ValidationError as invalid:
            for error in invalid.errors():
                self.add_error(str(error["loc"][0]), error["msg"].replace("Value error, ", "This ") + ".")


def _field(name: str) -> forms.Field:
    described = Policy.model_fields[name]
    if name == "allowed_chat_types":
        choices = CHOICES[name].items()
        return forms.MultipleChoiceField(choices=choices, required=False, widget=forms.CheckboxSelectMultiple)
    if name in CHOICES:
        return forms.ChoiceField(choices=CHOICES[name].items())
    if name == "prompt_style":
        styles = [("", "Not set"), *((style, style.capitalize()) for style in get_args(PromptStyle))]
        return forms.TypedChoiceField(choices=styles, required=False, empty_value=None)
    if name == "intent_phrases":
        return Lines(required=False, widget=forms.Textarea({"rows": 2, "placeholder": "One phrase a line"}))
    if described.annotation is bool:
        return forms.BooleanField(required=False)
    if described.annotation is str:
        widget = forms.Textarea({"rows": 3}) if name.startswith("prompt") else None
        return forms.CharField(required=bool(described.default), widget=widget)
    low, high = described.metadata
    return forms.IntegerField(min_value=low.ge, max_value=high.le, required=described.default is not None)
