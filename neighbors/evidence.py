"""The records a model cites, with what is stored of each so that none is encoded per note."""

import json
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from clinical.notes import Note, Record
from neighbors.index import DiseaseIndex

_RECORDS = "evidence.json"
_TENSORS = "evidence.safetensors"


class Evidence:
    def __init__(
        self, records: Sequence[Record], labels: Tensor, vectors: Tensor, tensors: Tensor
    ) -> None:
        self.records = records
        self.labels = labels.cpu()  # (records,)
        self.vectors = vectors.cpu().half()  # (records, dim): the LSTM-MLP's representation
        self.tensors = tensors  # (records, row): CAMSE's stored half, on the model's device
        classes = int(labels.max()) + 1
        sums = tensors.new_zeros(classes, tensors.shape[1], dtype=torch.float32)
        owners = labels.to(tensors.device)
        for rows, chunk in zip(tensors.split(1024), owners.split(1024), strict=True):
            sums.index_add_(0, chunk, rows.float())
        self.centroids = sums / owners.bincount()[:, None]  # (classes, row)
        self._index = DiseaseIndex(self.vectors.float().numpy(), self.labels.numpy(), classes)

    def nearest(self, vectors: Tensor, count: int) -> Tensor:
        """Rows of each disease's nearest records, (notes, classes, count); -1 where too few."""
        rows = self._index.search(vectors.cpu().numpy(), count)
        return torch.from_numpy(rows).to(self.tensors.device)

    def save(self, folder: Path) -> None:
        rows = [(record.id, record.diagnosis, *astuple(record.note)) for record in self.records]
        (folder / _RECORDS).write_text(json.dumps(rows, ensure_ascii=False), "utf-8")
        tensors = {"labels": self.labels, "vectors": self.vectors, "tensors": self.tensors.cpu()}
        save_file(tensors, folder / _TENSORS)

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "Evidence":
        rows = json.loads((folder / _RECORDS).read_bytes())
        records = [Record(id_, Note(*fields), diagnosis) for id_, diagnosis, *fields in rows]
        saved = load_file(folder / _TENSORS)
        return cls(records, saved["labels"], saved["vectors"], saved["tensors"].to(device))
