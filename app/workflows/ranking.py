"""A trained model with its evidence: statements in, scores for every disease out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from clinical.disease_rules import ruled_out
from clinical.diseases import Disease
from clinical.notes import Record
from clinical.statement import Statement
from model.batches import Progress
from model.calibration import centred, sharpness
from model.camse import Support
from model.classifier import Classifier
from model.ensemble import Ensemble
from model.layers import map_batches
from neighbors.evidence import Encoded, Evidence

Report = Callable[[str, float], None]  # told the stage, and what share of the whole job is done


def silent(_stage: str, _done: float) -> None:
    """A report to no one."""


@dataclass(frozen=True)
class Scores:
    """Every tensor starts (statements, classes)."""

    parts: dict[str, Tensor]  # for the calibration to weigh
    fixed: dict[str, Tensor]  # log odds as they are
    possible: Tensor  # false where age or sex rules a disease out
    support: Support
    neighbors: Tensor  # (statements, classes, evidence): rows of the evidence, or -1


def represent(classifier: Classifier, encoded: Sequence[Tensor]) -> Tensor:
    """The vectors that FAISS compares, (statements, dim)."""
    hidden = map_batches(classifier.represent, encoded, classifier.output.weight.device)
    return functional.normalize(hidden)


def encode_records(
    ensemble: Ensemble,
    records: Sequence[Record],
    encoded: Sequence[Tensor],
    labels: Tensor,
    progress: Progress = lambda done: None,
) -> Encoded:
    tensors = map_batches(
        lambda batch: ensemble.camse.store(batch).cpu(), encoded, ensemble.device, progress
    )
    vectors = represent(ensemble.classifier, encoded).cpu().half()
    return Encoded(list(records), labels.cpu(), vectors, tensors)


class Ranker:
    def __init__(self, diseases: Sequence[Disease], ensemble: Ensemble, evidence: Evidence) -> None:
        self.diseases, self.ensemble, self.evidence = diseases, ensemble, evidence
        self._by_label = {disease.name: label for label, disease in enumerate(diseases)}
        self._by_label |= {disease.label: label for label, disease in enumerate(diseases)}
        by_size = evidence.counts.argsort(stable=True).tolist()  # so the commonest name has a code
        self._by_code = {code: label for label in by_size if (code := diseases[label].code)}

    def class_of(self, disease: Disease) -> int | None:
        """This model's class for a disease, whether one has it by name and the other by code."""
        return self._by_label.get(disease.label, self._by_code.get(disease.code or ""))

    @torch.no_grad()
    def score(self, statements: Sequence[Statement]) -> Scores:
        ensemble, evidence, device = self.ensemble, self.evidence, self.ensemble.device
        encoded = [ensemble.vocabulary.encode(statement) for statement in statements]
        hidden = map_batches(ensemble.classifier.represent, encoded, device)
        neighbors = evidence.nearest(functional.normalize(hidden), ensemble.settings.evidence)
        query = ensemble.camse.scorer.query(map_batches(ensemble.camse.embed, encoded, device))
        support = ensemble.camse.support(query, evidence.tensors, evidence.centroids, neighbors)
        parts = {
            "camse": support.scores,
            "classifier": ensemble.classifier.logits(hidden),
            "lexical": ensemble.lexical(statements),
            "findings": ensemble.rates.present(statements),
        }
        fixed = {
            "denials": ensemble.rates.denied(statements),
            "frequency": ensemble.frequency.expand(len(statements), -1),
        }
        return Scores(parts, fixed, self._possible(statements).to(device), support, neighbors)

    def _possible(self, statements: Sequence[Statement]) -> Tensor:
        patients = [(statement.age, statement.sex) for statement in statements]
        rows = {
            patient: [ruled_out(disease, *patient) is None for disease in self.diseases]
            for patient in set(patients)
        }
        possible = torch.tensor([rows[patient] for patient in patients])
        possible &= self.evidence.counts > 0  # all its records may have been erased
        return possible | ~possible.any(1, keepdim=True)  # a ranking is always given

    def _weighted(self, scores: Scores) -> dict[str, Tensor]:
        weights = self.ensemble.calibration.weights
        parts = {name: weight * scores.parts[name] for name, weight in weights.items()}
        return {name: centred(values) for name, values in (parts | scores.fixed).items()}

    def combined(self, scores: Scores) -> Tensor:
        """The weighted parts' sum, before any temperature."""
        return torch.stack(list(self._weighted(scores).values())).sum(0)

    def familiarity(self, scores: Scores) -> Tensor:
        """How far the best possible disease stands out from the average one, (statements,)."""
        return self.combined(scores).masked_fill(~scores.possible, -torch.inf).max(-1).values

    def contributions(self, scores: Scores) -> dict[str, Tensor]:
        """What each part adds to a disease's log odds, against the average disease."""
        calibration = self.ensemble.calibration
        factor = sharpness(self.familiarity(scores), calibration.scale, calibration.damping)
        return {name: factor * values for name, values in self._weighted(scores).items()}

    def logits(self, scores: Scores) -> Tensor:
        logits = torch.stack(list(self.contributions(scores).values())).sum(0)
        return logits.masked_fill(~scores.possible, -torch.inf)

    def probabilities(self, statements: Sequence[Statement]) -> Tensor:
        """(statements, classes), on the CPU."""
        chunks = [statements[start : start + 512] for start in range(0, len(statements), 512)]
        return torch.cat([self.logits(self.score(chunk)).softmax(-1).cpu() for chunk in chunks])
