"""ICD-10 codes, their profiles, and the disease that a record's label stands for."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel

from clinical.data import ASSETS, read_table
from clinical.demographics import Sex
from clinical.findings import findings
from clinical.text import clean

_CODE = re.compile(r"[A-Z]\d\d(\.\w+)?")


@dataclass(frozen=True, slots=True)
class Disease:
    """One class of a model. `label` is how its records name it."""

    label: str
    code: str | None
    name: str
    name_en: str | None = None


def _known_finding(name: str) -> str:
    if name not in findings():
        raise ValueError(f"{name} is not in findings.tsv")
    return name


_Findings = list[Annotated[str, AfterValidator(_known_finding)]]


class Limits(BaseModel, extra="forbid", frozen=True):
    """Who can have a disease at all."""

    sex: Sex | None = None
    min_age: float = 0
    max_age: float = float("inf")


class Profile(Limits, extra="forbid", frozen=True):
    aliases: list[str]
    frequency: Literal["very common", "common", "uncommon", "rare"]
    typical: _Findings
    possible: _Findings
    contrary: _Findings


@cache
def built_in() -> dict[str, Disease]:
    """The starter's 98 diseases, by code."""
    return {row["code"]: Disease(row["code"], **row) for row in read_table("codes.tsv")}


@cache
def profiles() -> dict[str, Profile]:
    tables = tomllib.loads((ASSETS / "profiles.toml").read_text("utf-8"))
    return {code: Profile(**table) for code, table in tables.items()}


def disease_of(label: str) -> Disease:
    """A name is kept as it is, and gets a code only if it is a built-in disease's own name."""
    code = clean(label).text.upper()
    if _CODE.fullmatch(code):
        return built_in().get(code) or Disease(code, code, code)
    for disease in built_in().values():
        if disease.name == label:
            return Disease(label, disease.code, label, disease.name_en)
    return Disease(label, None, label)
