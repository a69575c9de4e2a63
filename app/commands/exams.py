"""The `camse exam` commands."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

from app import terminal
from app.commands.options import print_json
from app.workflows import audit, sealed
from app.workflows.audit import Action
from app.workflows.exam import bundles, shelf
from app.workflows.exam.answering import Examinee, Marks
from app.workflows.home import changing_state, check_output
from app.workflows.people import local
from clinical.errors import CamseError
from db.books import read_books
from db.export import write_table
from db.questions import read_questions
from model import team
from model.exam import SETTINGS
from neighbors.library import Library


def exam(options: Namespace) -> None:
    actions: dict[str, Callable[[Namespace], None]] = {
        "train": _train,
        "answer": _answer,
        "evaluate": _evaluate,
        "index": _index,
        "activate": lambda options: _activate(options.model.resolve()),
    }
    actions.get(options.action, lambda options: options.explain())(options)


def _marks(marks: Marks) -> str:
    rows = {
        "default": marks.accuracy,
        "CAMSE alone": marks.camse_alone,
        "clues alone": marks.clues_alone,
        "BM25 alone": marks.bm25_alone,
    }
    lines = [f"  {name:<13}{figure}" for name, figure in rows.items()]
    return "\n".join([f"Of {marks.questions:,} questions, % correct (95% interval):", *lines])


def _train(options: Namespace) -> None:
    from app.workflows.exam.training import train, unlike
    from app.workflows.ranking import silent

    given = read_questions(options.questions, answered=True)
    tests = [q for path in options.test for q in read_questions(path, answered=False)]
    books, questions = read_books(options.books), unlike(given, tests)
    settings = replace(SETTINGS, seed=options.seed)
    settings = replace(settings, epochs=options.epochs, min_steps=0) if options.epochs else settings
    with team.joining(), terminal.progress("Training") as report:
        if leads := team.leads():
            if options.out:
                sealed.check_free(options.out)
            dropped = f"; {len(given) - len(questions):,} like a test question are dropped"
            print(f"Read {len(books):,} passages and {len(given):,} questions", end="")
            print(f"{dropped if tests else ''}.", flush=True)
        examinee, marks = train(questions, books, settings, report if leads else silent)
    if leads:
        folder, version = options.out or shelf.stored_model_path(), sealed.new_version()
        manifest = bundles.ExamManifest(version=version, questions=len(questions), held_out=marks)
        bundles.save(examinee, manifest, folder, replace=not options.out)
        print(f"Saved the exam model in {folder}. Held out from training:\n{_marks(marks)}")
        if options.out:
            print(f"To use it on the page: camse exam activate {folder}")
        else:
            _activate(None)


def _activate(folder: Path | None) -> None:
    """None is the one in the data folder."""
    manifest = bundles.ExamManifest.load(folder or shelf.stored_model_path())
    audit.record(local(), Action.ACTIVATE, manifest.version, "exam")
    with changing_state() as changed:
        changed.exam = folder
    print("The page now uses this exam model.")


def _examinee(options: Namespace) -> Examinee:
    if not (options.model or shelf.has_model()):
        raise CamseError("There is no exam model: give --model, or run `camse exam train`.")
    return bundles.load(options.model or shelf.model_path())


def _answer(options: Namespace) -> None:
    if options.out.suffix.lower() != ".jsonl":
        raise CamseError(f"Cannot write {options.out.name}: end the name with .jsonl.")
    check_output(options.out, options.questions)
    questions = read_questions(options.questions, answered=False)
    examinee = _examinee(options)
    with terminal.progress("Answering") as report:
        answers = examinee.answer(questions, report)
        write_table(options.out, {}, (answer.model_dump() for answer in answers))
    print(f"Wrote {len(questions):,} answers to {options.out}.")


def _evaluate(options: Namespace) -> None:
    questions = read_questions(options.questions, answered=True)
    examinee = _examinee(options)
    with terminal.progress("Answering") as report:
        marks = examinee.evaluate(questions, report)
    seen = len(set(questions) & set(examinee.solved.questions))
    if options.json:
        print_json(asdict(marks) | {"also_in_training": seen})
    else:
        print(_marks(marks))
        if seen:
            print(f"{seen:,} of them also trained the model, which flatters it.")


def _index(options: Namespace) -> None:
    library = Library.build(read_books(options.books))
    manifest = bundles.BooksManifest(version=sealed.new_version())
    with manifest.writing(shelf.books_path(), replace=True) as draft:
        library.save(draft)
    print(f"Indexed {len(library.passages):,} passages. The diagnosis page now offers them.")
