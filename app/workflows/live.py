"""The model in use now: the active bundle, with confirmed notes laid over its evidence."""

import threading
from dataclasses import replace
from pathlib import Path

import torch

from app.workflows.bundles import Bundle
from app.workflows.dataset import statement_of
from app.workflows.diagnose import Diagnoser
from app.workflows.home import database_path, models_path, state
from app.workflows.ranking import Ranker, Report, encode_records, silent
from app.workflows.storage import confirmed_records, now
from app.workflows.versions import open_model
from clinical.errors import CamseError
from neighbors.evidence import Encoded


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat() if path.exists() else None
    return (status.st_ino, status.st_mtime_ns, status.st_size) if status else ()


class LiveModel:
    """Follows activations, erasures and confirmations, whichever process makes them."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._model_stamp: object = None
        self._database_stamp: object = None
        self._extra: Encoded | None = None
        self.problem: CamseError | None = None  # why confirmed notes may be out of date

    def current(self, report: Report = silent) -> Diagnoser:
        with self._lock:
            folder = self._folder or models_path() / state().active
            if (stamp := (folder, _stamp(folder))) != self._model_stamp:
                self._bundle = open_model(self._folder, report)
                self._diagnoser = Diagnoser(self._bundle)
                self._model_stamp, self._database_stamp, self._extra = stamp, None, None
            # Daily too, so that the retention period is applied on a page that is left open.
            changes = _stamp(database_path()), now().date()
            if changes != self._database_stamp:
                self._database_stamp, self.problem = changes, None
                try:
                    self._lay_over()
                except CamseError as error:  # a diagnosis need not wait for the database
                    self.problem = error
            return self._diagnoser

    def _lay_over(self) -> None:
        ranker = self._bundle.ranker
        confirmed = confirmed_records()
        learnt = ranker.evidence.confirmed_ids()
        wanted = {
            record.id: (replace(record, diagnosis=ranker.diseases[label].label), label)
            for record, disease in confirmed
            if record.id not in learnt and (label := ranker.class_of(disease)) is not None
        }
        have = [record.id for record in self._extra.records] if self._extra else []
        if set(have) == wanted.keys():
            return
        kept = [row for row, id_ in enumerate(have) if id_ in wanted]
        extra = self._extra.select(kept) if self._extra and kept else None
        if new := [wanted[id_] for id_ in sorted(wanted.keys() - have)]:
            records = [record for record, _ in new]
            encoded = [ranker.ensemble.vocabulary.encode(statement_of(r.note)) for r in records]
            labels = torch.tensor([label for _, label in new])
            added = encode_records(ranker.ensemble, records, encoded, labels)
            extra = extra + added if extra else added
        self._extra = extra
        evidence = ranker.evidence.overlaid(extra) if extra else ranker.evidence
        overlaid = Ranker(ranker.diseases, ranker.ensemble, evidence)
        self._diagnoser = Diagnoser(Bundle(self._bundle.manifest, overlaid))
