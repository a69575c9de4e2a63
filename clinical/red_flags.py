"""Emergencies, read from the whole note by rules that know nothing of the ranking."""

import datetime
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from clinical.data import ASSETS
from clinical.demographics import parse_age
from clinical.errors import CamseError
from clinical.reading import Reading
from clinical.terms import Match, compile_pattern, matches
from clinical.text import Span, canonical
from clinical.vitals import Measure, Vital, vitals

_REFERENCE = re.compile(r"\{([a-z_]+)\}")
_COMPARISON = re.compile(r"([a-z]+) *(<|>=) *(\d+(?:\.\d+)?)")

_Text = Annotated[str, Field(min_length=1)]
_Conditions = Annotated[list[_Text], Field(min_length=1)]


class Rule(BaseModel, extra="forbid", frozen=True):
    """Raised when all the conditions of any one entry of `when` hold."""

    id: _Text
    message: _Text
    message_en: _Text
    action: _Text
    action_en: _Text
    when: Annotated[list[_Conditions], Field(min_length=1)]
    source: _Text  # "none" where there is none
    date: datetime.date


class _RuleFile(BaseModel, extra="forbid"):
    retire: list[str] = []
    terms: dict[str, _Conditions] = {}
    rules: list[Rule] = []


@dataclass(frozen=True, slots=True)
class RedFlag:
    rule: Rule
    spans: tuple[Span, ...]  # the words of `Note.text` that set it off


def load_rules(local: Path | None = None) -> tuple[Rule, ...]:
    """The built-in rules, with those that the file `local` adds, replaces or retires."""
    if local is None or not local.exists():
        return _parse(_built_in())
    try:
        return _parse(_built_in(), local.read_text("utf-8-sig"))
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (ValueError, OSError) as error:
        problem = str(error)
    raise CamseError(
        f"The red-flag rules in {local} cannot be used ({problem}): correct that file."
    )


@cache
def _built_in() -> str:
    return (ASSETS / "rules/red_flags.toml").read_text("utf-8")


@cache
def _parse(*sources: str) -> tuple[Rule, ...]:
    terms: dict[str, str] = {}
    rules: dict[str, Rule] = {}
    for source in sources:
        file = _RuleFile(**tomllib.loads(source))
        for name, patterns in file.terms.items():
            terms[name] = f"({_expand('|'.join(patterns), terms)})"
        for retired in file.retire:
            if rules.pop(retired, None) is None:
                raise ValueError(f"there is no rule {retired!r} to retire")
        for rule in file.rules:
            when = [[_condition(text, terms) for text in entry] for entry in rule.when]
            rules[rule.id] = rule.model_copy(update={"when": when})
    return tuple(rules.values())


def _expand(pattern: str, terms: dict[str, str]) -> str:
    if unknown := set(_REFERENCE.findall(pattern)) - terms.keys():
        raise ValueError(f"there is no term {min(unknown)!r}")
    # Notes are matched in canonical form, so 發燒 or CT in a rule must be read the same way.
    folded = re.sub(r"\\.|([\w]+)", lambda m: canonical(m[1]) if m[1] else m[0], pattern)
    return _REFERENCE.sub(lambda found: terms[found[1]], folded)


def _condition(text: str, terms: dict[str, str]) -> str:
    if comparison := _COMPARISON.fullmatch(text):
        if comparison[1] not in ("age", *Measure):
            raise ValueError(f"there is no measure {comparison[1]!r}")
        return text
    pattern = _expand(text, terms)
    try:
        if compile_pattern(pattern).match(""):
            raise ValueError(f"the pattern {text!r} matches empty text")
    except re.error as error:
        raise ValueError(f"the pattern {text!r} is malformed: {error.msg}") from None
    return pattern


def red_flags(reading: Reading, rules: Sequence[Rule]) -> list[RedFlag]:
    note = _Checker(reading)
    flags = []
    for rule in rules:
        met = [entry for entry in rule.when if all(note.check(part) is not None for part in entry)]
        spans = {span for entry in met for part in entry for span in note.check(part) or ()}
        if met:
            flags.append(RedFlag(rule, _joined(spans)))
    return flags


def _joined(spans: set[Span]) -> tuple[Span, ...]:
    """In order, with overlapping spans made one."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            start, earlier_end = joined.pop()
            end = max(end, earlier_end)
        joined.append((start, end))
    return tuple(joined)


class _Checker:
    """Checks conditions against one note, each at most once."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._checked: dict[str, list[Span] | None] = {}

    @cached_property
    def _vitals(self) -> list[Vital]:
        return list(vitals(self._reading.canonical.text))

    def check(self, condition: str) -> list[Span] | None:
        """The words that meet `condition` (none, for an age), or None if it is not met."""
        if condition not in self._checked:
            self._checked[condition] = self._evaluate(condition)
        return self._checked[condition]

    def _evaluate(self, condition: str) -> list[Span] | None:
        comparison = _COMPARISON.fullmatch(condition)
        if comparison is None:
            return self._present(list(matches(condition, self._reading.canonical.text)))
        measure, below, limit = comparison[1], comparison[2] == "<", float(comparison[3])
        if measure == "age":
            return [] if self._age_is(below, limit) else None
        measured = [vital for vital in self._vitals if vital.measure == measure]
        return self._present([vital.match for vital in measured if (vital.value < limit) == below])

    def _age_is(self, below: bool, limit: float) -> bool:
        """An age guessed from the text may raise a flag; only the age field may hold one back."""
        if below:
            age = self._reading.statement.age
            return age is not None and (age.low + age.high) / 2 < limit
        age = parse_age(self._reading.note.age)
        return age is None or age.high > limit

    def _present(self, found: list[Match]) -> list[Span] | None:
        present = [match for match in found if self._reading.context.cue(match) is None]
        return [self._reading.canonical.typed(match.start, match.end) for match in present] or None
