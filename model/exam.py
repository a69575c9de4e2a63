"""The exam model: CAMSE on passages, and a small network that compares the choices' clues."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from clinical.questions import LETTERS, Question
from model import storing
from model.batches import Batch
from model.camse import Matcher
from model.devices import mixed_precision
from model.exam_input import ExamInput
from model.layers import map_batches
from model.objectives import Objective
from model.settings import Settings
from model.vocabulary import Vocabulary

# Smaller than the diagnosis model: each question has fifty passages to encode.
SETTINGS = Settings(
    marks=False,
    embedding=64,
    widths=(1, 3),
    hidden=48,
    attention=32,
    contextual=False,
    subspaces=8,
    projection=16,
    dropout=0.1,
    token_dropout=0.05,
    epochs=3,
    min_steps=200,
    batch=16,
)
CHOOSER_SETTINGS = replace(SETTINGS, epochs=12, batch=128, min_steps=400)
_SAMPLED = 3  # of a choice's passages, in each training step
_RANGE = 0.25  # of a diagnosis's pair scores: there are five candidates to tell apart, not 98
_HIDDEN = 128


@dataclass(frozen=True)
class Case:
    """A question with the canonical text of each choice's passages, best first."""

    question: Question
    passages: list[list[str]]


def passage_weights(count: int) -> Tensor:
    """Each passage's share of its choice's score, which falls with its rank."""
    return functional.normalize(1 / torch.arange(2, count + 2), p=1, dim=0)


def direction(question: Question) -> float:
    """What support for a choice is multiplied by."""
    return -_RANGE if question.asks_for_wrong else _RANGE


def pair_scores(matcher: Matcher, tensors: Tensor, owners: list[int]) -> Tensor:
    """Eq. 6 for each passage against the statement that owns it. Statements' T come first."""
    statements, passages = tensors.split([len(tensors) - len(owners), len(owners)])
    query = matcher.scorer.query(statements).select(owners)
    scores: Tensor = matcher.scorer(query, matcher.scorer.store(passages)[:, None])
    return scores.sum((1, 2))


def contributions(matcher: Matcher, reader: ExamInput, cases: Sequence[Case]) -> list[list[Tensor]]:
    """By case and choice, what each passage adds to the choice's score (eq. 14)."""
    statements: list[Tensor] = []
    passages, owners = [], []
    for case in cases:
        for choice, texts in enumerate(case.passages):
            owners += [len(statements)] * len(texts)
            statements.append(reader.statement(case.question, choice, texts))
            passages += reader.passages(case.question, choice, texts)
    tensors = map_batches(matcher.embed, statements + passages, matcher.scorer.mix.device)
    with torch.no_grad():
        scores = pair_scores(matcher, tensors, owners)
    parts = iter(scores.cpu().split([len(texts) for case in cases for texts in case.passages]))
    return [
        [next(parts) * passage_weights(len(t)) * direction(case.question) for t in case.passages]
        for case in cases
    ]


def choice_scores(found: list[list[Tensor]]) -> Tensor:
    """(cases, 5), from `contributions`. A choice that is not there is impossible."""
    scores = torch.full((len(found), len(LETTERS)), -1e4)
    for row, choices in enumerate(found):
        scores[row, : len(choices)] = torch.stack([parts.sum() for parts in choices])
    return scores


class ReadingObjective(Objective):
    """A few of each choice's passages, drawn by their weights, stand for all of them."""

    adversarial = 0.0

    def __init__(
        self, matcher: Matcher, reader: ExamInput, case: Callable[[int], Case], labels: Tensor
    ) -> None:
        super().__init__()
        self.matcher, self._reader, self._case, self.labels = matcher, reader, case, labels

    def forward(self, batch: Batch, records: Tensor, *, remember: bool) -> Tensor:
        statements: list[Tensor] = []
        passages, owners, cells, weights = [], [], [], []
        scores = torch.full((len(records) * len(LETTERS),), -1e4)
        for row, case in enumerate(map(self._case, records.tolist())):
            draws = (torch.rand(()) + torch.arange(_SAMPLED)) / _SAMPLED  # alike for all choices
            for choice, texts in enumerate(case.passages):
                ranks = torch.searchsorted(passage_weights(len(texts)).cumsum(0)[:-1], draws)
                drawn = [texts[rank] for rank in ranks.tolist() if texts]
                scores[row * len(LETTERS) + choice] = 0
                owners += [len(statements)] * len(drawn)
                cells += [row * len(LETTERS) + choice] * len(drawn)
                weights += [direction(case.question) / _SAMPLED] * len(drawn)
                statements.append(self._reader.statement(case.question, choice, texts))
                passages += self._reader.passages(case.question, choice, drawn)
        device = records.device
        with mixed_precision(device, training=True):
            tensors = self.matcher.encoder.embed_all(statements + passages, device)
        pairs = pair_scores(self.matcher, tensors, owners)
        places = torch.tensor(cells, device=device).long()
        scores = scores.to(device).index_add(0, places, pairs * pairs.new_tensor(weights))
        return functional.cross_entropy(scores.view(len(records), -1), self.labels[records])

    def logits(self, batch: Batch, records: Tensor) -> Tensor:
        cases = list(map(self._case, records.tolist()))
        return choice_scores(contributions(self.matcher, self._reader, cases)).to(records.device)


class Chooser(nn.Module):
    """Scores each choice from its clues and from how they compare with the other choices'."""

    mean: Tensor
    spread: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))
        self.layers = nn.Sequential(
            nn.Linear(3 * features, _HIDDEN),
            nn.GELU(),
            nn.Dropout(0.3),
            nn.Linear(_HIDDEN, _HIDDEN // 2),
            nn.GELU(),
            nn.Dropout(0.1),
            nn.Linear(_HIDDEN // 2, 2),
        )

    def standardise(self, features: Tensor) -> None:
        self.mean.copy_(features.mean(0))
        self.spread.copy_(features.std(0) + 1e-2)

    def forward(self, batch: Batch) -> Tensor:
        """From (questions, choices, features), whose last says that the wrong one is asked for."""
        absent = batch.padding
        values = ((batch.rows - self.mean) / self.spread).clamp(-6, 6)
        centred = values - (values * ~absent).sum(1, keepdim=True) / batch.lengths[:, None, None]
        lead = values - values.masked_fill(absent, -torch.inf).amax(1, keepdim=True)
        support, wrongness = self.layers(torch.cat([values, 2 * centred, 2 * lead], -1)).unbind(-1)
        scores = torch.where(batch.rows[..., -1] > 0, wrongness - support, support)
        scores = scores.masked_fill(absent[..., 0], -1e4)
        return functional.pad(scores, (0, len(LETTERS) - scores.shape[1]), value=-1e4)


class ChoosingObjective(Objective):
    adversarial = 0.0

    def __init__(self, chooser: Chooser, labels: Tensor) -> None:
        super().__init__()
        self.chooser, self.labels = chooser, labels

    def forward(self, batch: Batch, records: Tensor, *, remember: bool) -> Tensor:
        return functional.cross_entropy(self.chooser(batch), self.labels[records])

    def logits(self, batch: Batch, records: Tensor) -> Tensor:
        logits: Tensor = self.chooser(batch)
        return logits


class ExamModel(nn.Module):
    """Every learnt part of an exam bundle."""

    def __init__(self, vocabulary: Vocabulary, features: int) -> None:
        super().__init__()
        self.vocabulary, self.settings = vocabulary, vocabulary.settings
        self.matcher = Matcher(vocabulary.size, self.settings)
        self.chooser = Chooser(features)
        self.weights = {"camse": 0.5, "clues": 0.5}

    @property
    def device(self) -> torch.device:
        return self.chooser.mean.device

    def save(self, folder: Path) -> None:
        storing.save(self, self.vocabulary, {"weights": self.weights}, folder)

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "ExamModel":
        vocabulary, saved, tensors = storing.load(folder)
        model = cls(vocabulary, len(tensors["chooser.mean"]))
        model.weights = saved["weights"]
        model.load_state_dict(tensors)
        return model.to(device).eval()
