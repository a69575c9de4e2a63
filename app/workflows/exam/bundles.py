"""An exam model on disk, with its books; and books alone."""

from pathlib import Path

from app.workflows.exam.answering import Examinee, Marks
from app.workflows.sealed import Seal
from model.devices import pick_device
from model.exam import ExamModel
from neighbors.library import Library
from neighbors.solved import Solved


class BooksManifest(Seal, frozen=True):
    file = "books.json"
    command = "camse exam index"


class ExamManifest(Seal, frozen=True):
    file = "exam.json"
    command = "camse exam train"

    questions: int  # that it learnt from
    held_out: Marks


def save(examinee: Examinee, manifest: ExamManifest, folder: Path, *, replace: bool) -> None:
    with manifest.writing(folder, replace=replace) as draft:
        for part in (examinee.model, examinee.library, examinee.solved):
            part.save(draft)


def load(folder: Path) -> Examinee:
    with ExamManifest.load(folder).checking(folder):
        model = ExamModel.load(folder, pick_device())
        return Examinee(model, Library.load(folder), Solved.load(folder))


def load_books(folder: Path) -> Library:
    with BooksManifest.load(folder).checking(folder):
        return Library.load(folder)
