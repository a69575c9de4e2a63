"""How often each disease shows each finding: what a denial weighs, and what to ask next."""

from collections.abc import Collection, Iterable, Sequence

import torch
from torch import Tensor, nn

from clinical.diseases import Profile
from clinical.statement import Statement

_PROFILE_RATES = {"typical": 0.6, "possible": 0.2, "contrary": 0.0}
_PROFILE_RECORDS = 30  # a profile counts as this many records
_POOLED_RECORDS = 10  # so does the rate over all diseases, which keeps every rate above zero
_MAX_RATE = 0.8  # no finding is so constant that its absence excludes a disease
_LEADING = 5
_MIN_INFORMATION = 0.002  # nats


class FindingRates(nn.Module):
    rates: Tensor  # (findings, classes)

    def __init__(self, names: Sequence[str], classes: int) -> None:
        super().__init__()
        self.names = list(names)
        self._rows = {name: row for row, name in enumerate(names)}
        self.register_buffer("rates", torch.zeros(len(names), classes))

    def fit(
        self, statements: Sequence[Statement], labels: Tensor, profiles: Sequence[Profile | None]
    ) -> None:
        """`profiles` has an entry for each class."""
        present = self._marks(statement.present for statement in statements).cpu()
        counts = torch.zeros(len(profiles), len(self.names)).index_add(0, labels, present)
        records = labels.bincount(minlength=len(profiles)).float()
        counts += _POOLED_RECORDS * (present.sum(0) + 1) / (len(present) + 2)
        records += _POOLED_RECORDS
        for label, profile in enumerate(profiles):
            if profile is not None:
                records[label] += _PROFILE_RECORDS
                for kind, rate in _PROFILE_RATES.items():
                    rows = [self._rows[name] for name in getattr(profile, kind)]
                    counts[label, rows] += _PROFILE_RECORDS * rate
        self.rates.copy_((counts.T / records).clamp(max=_MAX_RATE))

    def _marks(self, mentioned: Iterable[Collection[str]]) -> Tensor:
        """(statements, findings), 1 where a statement has the finding."""
        rows = [[self._rows[name] for name in names if name in self._rows] for names in mentioned]
        marks = torch.zeros(len(rows), len(self.names))
        marks[
            [at for at, row in enumerate(rows) for _ in row], [i for row in rows for i in row]
        ] = 1
        return marks.to(self.rates.device)

    def present(self, statements: Sequence[Statement]) -> Tensor:
        """Log likelihood of the findings that are present, (statements, classes)."""
        return self._marks(statement.present for statement in statements) @ self.rates.log()

    def denied(self, statements: Sequence[Statement]) -> Tensor:
        """Log likelihood of the findings that are denied, (statements, classes)."""
        return self._marks(statement.denied for statement in statements) @ (-self.rates).log1p()

    def questions(self, probabilities: Tensor, mentioned: Collection[str], count: int) -> list[str]:
        """Unmentioned findings whose answer says most about which leading disease it is."""
        leading = probabilities.to(self.rates.device).topk(min(_LEADING, len(probabilities)))
        # Flattened, so that the runners-up are asked about even when one disease is far ahead.
        weights = leading.values.sqrt() / leading.values.sqrt().sum()
        rates = self.rates[:, leading.indices]  # (findings, leading)
        information = _entropy(rates @ weights) - _entropy(rates) @ weights
        best = (information * (1 - self._marks([mentioned])[0])).topk(count)
        return [self.names[row] for row in best.indices[best.values > _MIN_INFORMATION].tolist()]


def _entropy(rate: Tensor) -> Tensor:
    entropy: Tensor = torch.special.entr(rate) + torch.special.entr(1 - rate)
    return entropy
