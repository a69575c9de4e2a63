"""The main job: notes in, ranked diagnoses with evidence and the safety net out."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from app.workflows import uncertainty
from app.workflows.bundles import Bundle
from app.workflows.home import local_rules_path
from app.workflows.ranking import Ranker
from app.workflows.results import Cited, Diagnosis, Flag, Mentioned, Result, RuledOut
from clinical.disease_rules import notifiable_class, ruled_out
from clinical.notes import Note
from clinical.reading import Reading, read
from clinical.red_flags import Rule, load_rules, red_flags
from model.calibration import differential

TOP = 5
_LEADING = 3  # places that carry a reminder to report
_QUESTIONS = 3
_DIGITS = 6


class Diagnoser:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle

    def diagnose(self, note: Note, *, top: int = TOP) -> Result:
        return self.diagnose_all([note.checked()], top=top)[0]

    def diagnose_all(self, notes: Sequence[Note], *, top: int = TOP) -> list[Result]:
        """Of checked notes. Each lists `top` diagnoses, or its differential if that is longer."""
        ranker = self.bundle.ranker
        rules = load_rules(local_rules_path())
        readings = [read(note) for note in notes]
        statements = [reading.statement for reading in readings]
        scores = ranker.score(statements)
        reasons = uncertainty.reasons(ranker, statements, scores)
        probabilities = ranker.logits(scores).softmax(-1).cpu()
        listed = differential(probabilities, ranker.ensemble.calibration.differential_mass)
        contributions = ranker.contributions(scores)
        parts = torch.stack(list(contributions.values()), -1).cpu()
        shares, neighbors = scores.support.records.cpu(), scores.neighbors.cpu()
        possible = scores.possible.cpu()

        results = []
        for row, (reading, reason) in enumerate(zip(readings, reasons, strict=True)):
            order = probabilities[row].argsort(descending=True, stable=True)
            order = order[possible[row, order]][: max(top, int(listed[row].sum()))]
            columns = (probabilities, listed, parts, neighbors, shares)
            ranked = zip(order.tolist(), *(t[row, order].tolist() for t in columns), strict=True)
            diagnoses = []
            for place, (label, probability, inside, values, rows, scored) in enumerate(ranked):
                disease = ranker.diseases[label]
                diagnosis = Diagnosis(
                    label=label,
                    code=disease.code,
                    name=disease.name,
                    name_en=disease.name_en,
                    probability=round(probability, _DIGITS),
                    in_differential=inside,
                    notifiable=notifiable_class(disease) if place < _LEADING and inside else None,
                    contributions=dict(zip(contributions, _rounded(values), strict=True)),
                    evidence=_cited(ranker, rows, _rounded(scored)),
                )
                diagnoses.append(diagnosis)
            mentioned = {mention.finding for mention in reading.mentions}
            result = Result(
                status="uncertain" if reason else "ok",
                reason=reason,
                diagnoses=diagnoses,
                red_flags=_flags(reading, rules),
                findings=[
                    Mentioned(name=m.finding, status=m.status, span=m.span, cue=m.cue)
                    for m in reading.mentions
                ],
                ruled_out=_ruled_out(ranker, reading, possible[row]),
                questions=ranker.ensemble.rates.questions(
                    probabilities[row], mentioned, _QUESTIONS
                ),
                model_version=self.bundle.manifest.version,
            )
            results.append(result)
        return results


def with_answer(note: Note, finding: str, *, present: bool) -> Note:
    """The note with the answer to a question written into its history, where it can be seen."""
    answer = f"{finding}。" if present else f"无{finding}。"
    return replace(note, hpi=f"{note.hpi}\n{answer}".lstrip())


def _rounded(values: list[float]) -> list[float]:
    return [round(value, _DIGITS) for value in values]


def _cited(ranker: Ranker, rows: list[int], scores: list[float]) -> list[Cited]:
    return [
        Cited(id=record.id, text=record.note.text, score=score, origin=record.origin, row=row)
        for score, row in sorted(zip(scores, rows, strict=True), reverse=True)
        if row >= 0 and (record := ranker.evidence.record(row))
    ]


def _flags(reading: Reading, rules: Sequence[Rule]) -> list[Flag]:
    return [
        Flag(
            id=flag.rule.id,
            message=flag.rule.message,
            message_en=flag.rule.message_en,
            action=flag.rule.action,
            action_en=flag.rule.action_en,
            words=list(dict.fromkeys(reading.note.text[start:end] for start, end in flag.spans)),
            spans=list(flag.spans),
        )
        for flag in red_flags(reading, rules)
    ]


def _ruled_out(ranker: Ranker, reading: Reading, possible: Tensor) -> list[RuledOut]:
    patient = reading.statement.age, reading.statement.sex
    removed = [ranker.diseases[label] for label in (~possible).nonzero()[:, 0].tolist()]
    return [
        RuledOut(code=disease.code, name=disease.name, by=cause)
        for disease in removed
        if (cause := ruled_out(disease, *patient))
    ]
