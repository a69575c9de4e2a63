"""Why a note got its ranking: attention, the SMS/SAS matrix, and words for and against."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from app.workflows.ranking import Ranker
from clinical.notes import Note
from clinical.reading import read
from clinical.statement import Statement
from clinical.text import Span
from model.batches import Batch

_DELETION_BUDGET = 16_000  # characters scored to weigh a note's words
_MIN_DELETIONS = 8


@dataclass(frozen=True)
class Attended:
    """A note, and the attention on each character of its `text`."""

    note: Note
    attention: Tensor  # (scales, subspaces, characters); zero on what the model does not read
    labels: list[list[str]]  # by scale and subspace: the words it attends to most

    def highlight(self, scale: int | None = None, subspace: int | None = None) -> list[float]:
        """From 0 to 1 for each character, over all scales or subspaces unless one is given."""
        chosen = self.attention if scale is None else self.attention[scale, None]
        chosen = chosen if subspace is None else chosen[:, subspace, None]
        weights = chosen.mean((0, 1))
        return (weights / weights.max().clamp(min=1e-9)).tolist()


@dataclass(frozen=True)
class Comparison:
    """A note against one evidence record. Matrices are (scales, note's, record's subspaces)."""

    note: Attended
    record: Attended
    cells: Tensor  # SMS on the diagonal, SAS off it
    contributions: Tensor  # these sum to the record's share of the disease's score


@dataclass(frozen=True)
class WordEffects:
    spans: list[Span]  # in `Note.text`
    effects: Tensor  # (spans, classes): the log odds that a disease loses without those words


@torch.no_grad()
def attend(ranker: Ranker, note: Note) -> tuple[Attended, Tensor]:
    """The note with its attention, and its tensor T."""
    ensemble = ranker.ensemble
    statement = read(note).statement
    batch = Batch.of([ensemble.vocabulary.encode(statement)], ensemble.device)
    tensor, attention = ensemble.camse.encoder(batch)
    attention = attention[0, ..., : len(statement.text)].cpu()
    typed = attention.new_zeros(*attention.shape[:2], len(note.text))
    typed[..., list(statement.offsets)] = attention

    spans = ensemble.vocabulary.word_spans(statement)
    words = [(start, end) for start, end in spans if statement.text[start].isalnum()]
    labels = [[_top_words(note, statement, words, row) for row in scale] for scale in attention]
    return Attended(note, typed, labels), tensor


def _top_words(note: Note, statement: Statement, words: Sequence[Span], attention: Tensor) -> str:
    """The most attended word, and the next if it comes close."""
    weights = attention.tolist()
    totals: dict[str, float] = {}
    for start, end in words:
        word = "".join(note.text[offset] for offset in statement.offsets[start:end])
        totals[word] = totals.get(word, 0) + sum(weights[start:end])
    best = sorted(totals, key=totals.__getitem__, reverse=True)[:2]
    return " ".join(word for word in best if totals[word] >= 0.7 * totals[best[0]])


@torch.no_grad()
def compare(ranker: Ranker, note: Note, row: int) -> Comparison:
    """`row` is one of the evidence rows that the note's result cites."""
    camse, evidence = ranker.ensemble.camse, ranker.evidence
    attended, tensor = attend(ranker, note)
    query = camse.scorer.query(tensor)
    cells, terms = camse.scorer.cells(
        query, evidence.tensors(torch.tensor([row], device=tensor.device)).float()
    )
    cited = min(int(evidence.counts[evidence.labels[row]]), camse.settings.evidence)
    contributions = terms[0] * camse.nearest_weight / cited
    record, _ = attend(ranker, evidence.records[row].note)
    return Comparison(attended, record, cells[0].cpu(), contributions.cpu())


def word_effects(ranker: Ranker, note: Note) -> WordEffects:
    """Delete each word in turn and rank again. A long note loses a run of words at a time."""
    reading = read(note)
    statement = reading.statement
    words = ranker.ensemble.vocabulary.word_spans(statement)
    words = [(start, end) for start, end in words if statement.text[start].isalnum()]
    deletions = max(_DELETION_BUDGET // max(len(statement.text), 1), _MIN_DELETIONS)
    run = max(-(-len(words) // deletions), 1)
    spans = [(words[at][0], words[at : at + run][-1][1]) for at in range(0, len(words), run)]
    variants = [statement, *(reading.without(range(*span)) for span in spans)]
    logits = ranker.logits(ranker.score(variants)).clamp(min=-1e4).cpu().double()
    logs = functional.log_softmax(logits, -1)
    log_odds = logs - (-logs.exp()).clamp(min=-1 + 1e-12).log1p()
    typed = [(statement.offsets[start], statement.offsets[end - 1] + 1) for start, end in spans]
    return WordEffects(typed, (log_odds[0] - log_odds[1:]).float())
