"""What a client sends, read kindly but with nothing dropped in silence."""

from difflib import get_close_matches
from itertools import islice
from typing import Any

from pydantic import BaseModel, ValidationError, model_validator
from pydantic.alias_generators import to_snake
from pydantic_core import InitErrorDetails

_LONGEST_NAME = 40
_NAMED = 5  # Of a body's unknown fields.


class Sent(BaseModel):
    """Many clients write null for a field that they leave out, and some `senderId` for `sender_id`."""

    @model_validator(mode="before")
    @classmethod
    def _tidied(cls, given: Any) -> Any:
        if type(given) is not dict:
            return given
        known = cls.model_fields
        unknown = (name[:_LONGEST_NAME] for name in given if name not in known and _snake(name) not in known)
        if errors := [cls._refusal(name) for name in islice(unknown, _NAMED)]:
            raise ValidationError.from_exception_data(cls.__name__, errors)
        fields = {name: value for name, value in given.items() if value is not None}
        return {_snake(name): value for name, value in fields.items() if name not in known} | fields

    @classmethod
    def _refusal(cls, name: str) -> InitErrorDetails:
        """A field that belongs one level down is pointed there."""
        inner = (
            f"{outer}.{_snake(name)}"
            for outer, field in cls.model_fields.items()
            if _snake(name) in getattr(field.annotation, "model_fields", ())
        )
        nearest = next(inner, None) or get_close_matches(_snake(name), cls.model_fields, 1, cutoff=0)[0]
        cause = ValueError(f"unknown field; the nearest is {nearest}")
        return InitErrorDetails(type="value_error", loc=(name,), input=None, ctx={"error": cause})


def _snake(name: str) -> str:
    return to_snake(name[:_LONGEST_NAME])
