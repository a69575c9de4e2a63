"""From rows of records to a training set with its held-out cut."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from clinical.diseases import Disease, disease_of
from clinical.errors import CamseError
from clinical.notes import Record
from clinical.reading import read
from clinical.statement import Statement

_HELD_OUT = 0.1
_MAX_HELD_OUT = 5000


@dataclass(frozen=True, slots=True)
class Example:
    record: Record
    statement: Statement
    disease: Disease


@dataclass(frozen=True)
class Dataset:
    """The first `training` records train; the rest are held out."""

    diseases: list[Disease]
    records: list[Record]
    statements: list[Statement]
    labels: list[int]
    training: int
    left_out: Counter[str]  # rows, by reason


def text_key(statement: Statement) -> str:
    """The same for notes that the models cannot tell apart by their text."""
    return hashlib.sha256(statement.text.encode()).hexdigest()[:16]


def labelled(rows: Iterable[Record], left_out: Counter[str]) -> Iterator[Example]:
    """The rows that have a diagnosis and a usable note; `left_out` counts the others."""
    diseases = cache(disease_of)
    for row in rows:
        if not row.diagnosis:
            left_out["no diagnosis"] += 1
            continue
        try:
            note = row.note.checked()
        except CamseError:
            left_out["an empty or overlong note"] += 1
            continue
        disease = diseases(row.diagnosis)
        statement = replace(read(note).statement, offsets=())  # nothing is highlighted here
        yield Example(Record(row.id, note, disease.label), statement, disease)


def prepare(rows: Iterable[Record], *, seed: int, share: float = _HELD_OUT) -> Dataset:
    left_out: Counter[str] = Counter()
    kept: dict[tuple[str, str], Example] = {}
    for example in labelled(rows, left_out):
        key = text_key(example.statement), example.disease.label
        if kept.setdefault(key, example) is not example:
            left_out["the same text and diagnosis as an earlier row"] += 1
    diseases = {example.disease.label: example.disease for example in kept.values()}
    if len(diseases) < 2:
        raise CamseError(
            f"The records have {'only one diagnosis' if diseases else 'no usable row'}:"
            " training needs notes of at least two different diagnoses."
        )
    held_out = _held_out(list(kept), seed, share)
    order = [key for key in kept if key not in held_out] + [key for key in kept if key in held_out]
    classes = {label: index for index, label in enumerate(sorted(diseases))}
    return Dataset(
        diseases=[diseases[label] for label in classes],
        records=[kept[key].record for key in order],
        statements=[kept[key].statement for key in order],
        labels=[classes[label] for _, label in order],
        training=len(kept) - len(held_out),
        left_out=left_out,
    )


def _held_out(keys: list[tuple[str, str]], seed: int, share: float) -> set[tuple[str, str]]:
    """Chosen by a hash of the text, so a later, longer export holds out much the same records."""
    texts = Counter(text for text, _ in keys)
    remaining = Counter(label for _, label in keys)
    wanted = min(max(round(share * len(keys)), 1), _MAX_HELD_OUT)
    held_out: set[tuple[str, str]] = set()
    for text, label in sorted(
        keys, key=lambda key: hashlib.sha256(f"{seed}{key}".encode()).digest()
    ):
        if len(held_out) < wanted and texts[text] == 1 and remaining[label] > 1:
            remaining[label] -= 1
            held_out.add((text, label))
    if not held_out:
        raise CamseError(
            "No diagnosis has two different notes, so nothing can be held out: add more records."
        )
    return held_out
