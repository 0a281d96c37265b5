"""Flags and keyword arguments as a rule that takes precedence over the configured rules."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from pydantic import TypeAdapter, ValidationError

from detectors.core.errors import OutvoteError
from detectors.core.rules import Rule, Rules
from detectors.neural import require_torch
from training.members import resolve
from training.sources.answers import with_holidays_read


def choose_rules(rules: Sequence[Rule], members: str | Sequence[str] | None = None, **fields: Any) -> Rules:
    """`members` may be one text with commas. A field that is None was not given."""
    if members is not None:
        names = members.split(",") if isinstance(members, str) else members
        fields["members"] = tuple(name.strip() for name in names)
    if not isinstance(rules, Sequence) or not all(isinstance(rule, Rule) for rule in rules):
        raise OutvoteError("rules must be a list of outvote.Rule")
    try:
        # A rule that was made in Python has not had its fields' types checked.
        chosen = Rules(map(with_holidays_read, map(TypeAdapter(Rule).validate_python, [fields, *map(asdict, rules)])))
    except ValidationError as error:
        raise OutvoteError("; ".join(f"{each['loc'][0]}: {each['msg']}" for each in error.errors())) from None
    for rule in chosen.rules:
        if rule.members is not None:
            resolve(rule.members)
        if {"lstm_ae", "usad"} & set(rule.relations or ()):
            require_torch()
    return chosen
