"""The records a model cites, with what is stored of each so that none is encoded per note."""

import copy
import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from clinical.notes import Note, Origin, Record
from neighbors.index import DiseaseIndex

_RECORDS = "evidence.json"
_TENSORS = "evidence.safetensors"


@dataclass(frozen=True)
class Encoded:
    """Records with their tensors, row for row."""

    records: list[Record]
    labels: Tensor  # (records,), on the CPU
    vectors: Tensor  # (records, dim), on the CPU: the LSTM-MLP's representation
    tensors: Tensor  # (records, row), on the model's device: CAMSE's stored half

    def select(self, rows: Sequence[int]) -> "Encoded":
        tensors = (tensor[list(rows)] for tensor in (self.labels, self.vectors, self.tensors))
        return Encoded([self.records[row] for row in rows], *tensors)

    def __add__(self, other: "Encoded") -> "Encoded":
        names = "labels", "vectors", "tensors"
        tensors = (torch.cat([getattr(self, name), getattr(other, name)]) for name in names)
        return Encoded(self.records + other.records, *tensors)

    def save(self, folder: Path) -> None:
        rows = [(r.id, r.diagnosis, r.origin, *astuple(r.note)) for r in self.records]
        (folder / _RECORDS).write_text(json.dumps(rows, ensure_ascii=False), "utf-8")
        tensors = {"labels": self.labels, "vectors": self.vectors, "tensors": self.tensors.cpu()}
        save_file(tensors, folder / _TENSORS)

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "Encoded":
        saved = load_file(folder / _TENSORS)
        tensors = saved["tensors"].to(device)
        return cls(load_records(folder), saved["labels"], saved["vectors"], tensors)


def load_records(folder: Path) -> list[Record]:
    rows = json.loads((folder / _RECORDS).read_bytes())
    return [Record(id_, Note(*note), label, Origin(origin)) for id_, label, origin, *note in rows]


class Evidence:
    """A bundle's records, and after them any that have been laid over it."""

    def __init__(self, stored: Encoded, classes: int) -> None:
        self.stored = stored
        self.records = stored.records
        self.labels = stored.labels
        self._extra: Encoded | None = None
        self._index = DiseaseIndex(stored.vectors.float().numpy(), stored.labels.numpy(), classes)
        self._sums = stored.tensors.new_zeros(classes, stored.tensors.shape[1], dtype=torch.float32)
        self._count(stored)

    def _count(self, added: Encoded) -> None:
        self._sums = self._sums.clone()
        owners = added.labels.to(self._sums.device)
        for rows, chunk in zip(added.tensors.split(1024), owners.split(1024), strict=True):
            self._sums.index_add_(0, chunk, rows.float())
        self.counts = self.labels.bincount(minlength=len(self._sums))
        self.centroids = self._sums / self.counts.clamp(min=1)[:, None].to(self._sums.device)

    def overlaid(self, extra: Encoded) -> "Evidence":
        """A copy that also cites `extra`. The bundle's tensors are shared, not copied."""
        assert self._extra is None, "lay all the extra records over the bundle's at once"
        both = copy.copy(self)
        both._extra = extra
        both.records = self.records + extra.records
        both.labels = torch.cat([self.labels, extra.labels])
        both._index = self._index.extended(extra.vectors.float().numpy(), extra.labels.numpy())
        both._count(extra)
        return both

    def tensors(self, rows: Tensor) -> Tensor:
        """The stored halves of `rows`, (rows, row)."""
        own = len(self.stored.records)
        if self._extra is None:
            return self.stored.tensors.index_select(0, rows)
        found = self.stored.tensors.index_select(0, rows.clamp(max=own - 1))
        found[rows >= own] = self._extra.tensors[rows[rows >= own] - own]
        return found

    def nearest(self, vectors: Tensor, count: int) -> Tensor:
        """Rows of each disease's nearest records, (notes, classes, count); -1 where too few."""
        rows = self._index.search(vectors.cpu().numpy(), count)
        return torch.from_numpy(rows).to(vectors.device)
