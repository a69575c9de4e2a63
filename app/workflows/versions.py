"""The active model, and whether a newly trained one should take its place."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from app.workflows import bundles, starter
from app.workflows.bundles import Bundle
from app.workflows.dataset import Dataset, text_key
from app.workflows.evaluate import Accuracy
from app.workflows.home import active_version, model_folder
from app.workflows.metrics import ranks_of
from app.workflows.ranking import Report
from clinical.reading import read


@dataclass(frozen=True)
class Contest:
    """Two models on the same records, which neither had learnt from when it ranked them."""

    new: Accuracy
    active: Accuracy

    @property
    def new_is_better(self) -> bool:
        new, active = ([a.top1.value, a.top3.value, a.top5.value] for a in (self.new, self.active))
        return new > active


def open_model(folder: Path | None, report: Report) -> Bundle:
    """The bundle in `folder`, or else the active one. `report` follows a first start."""
    if folder is None and (version := active_version()):
        folder = model_folder(version)
    return starter.load(report) if folder is None else bundles.load(folder)


def contest(new: Bundle, active: Bundle, data: Dataset) -> Contest | None:
    """On the held-out records of `data`, which trained `new`. None if none is fair to use."""
    ranker, recorded = active.ranker, active.manifest.held_out
    learnt = {text_key(read(record.note).statement) for record in ranker.evidence.records}
    statements = data.statements[data.training :]
    classes = [ranker.class_of(data.diseases[label]) for label in data.labels[data.training :]]
    labels = np.array([-1 if label is None else label for label in classes])
    ranks = ranks_of(ranker.probabilities(statements).numpy(), labels).tolist()
    pairs = []
    for statement, label, rank in zip(statements, labels, ranks, strict=True):
        key = text_key(statement)
        if key not in learnt or label < 0:
            pairs.append((new.manifest.held_out[key], rank))
        elif key in recorded:  # the active model held it out too, and learnt from it only later
            pairs.append((new.manifest.held_out[key], recorded[key]))
    return Contest(*map(Accuracy.of, np.array(pairs).T)) if pairs else None
