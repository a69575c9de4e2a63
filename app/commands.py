"""What each command does. Each imports its own workflow, and pays for no other."""

import json
import sys
from argparse import Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING

from app import terminal
from app.workflows.home import changing_state, state
from app.workflows.intake import Intake, TrainingSet
from clinical.errors import CamseError
from clinical.notes import Note
from db.records import FIELDS

if TYPE_CHECKING:
    from app.workflows.diagnose import Diagnoser


def _intake(options: Namespace) -> Intake:
    columns = dict(pair.partition("=")[::2] for pair in options.column)
    if not all(field in FIELDS and heading for field, heading in columns.items()):
        raise CamseError(
            f"Give --column as FIELD=HEADING, where FIELD is one of {', '.join(FIELDS)}."
        )
    if not options.sql and any("://" in given for given in options.records):
        raise CamseError('A database URL needs a query: add --sql "SELECT ...".')
    return Intake(records=options.records, sql=options.sql, columns=columns, codes=options.codes)


def _training_set(options: Namespace) -> TrainingSet:
    return TrainingSet(
        intake=_intake(options),
        merge_by_code=options.merge_by_code,
        with_starter=options.with_starter,
        min_records=options.min_records,
        seed=options.seed,
    )


def _diagnoser(options: Namespace) -> "Diagnoser":
    from app.workflows.live import LiveModel

    live = LiveModel(options.model)
    with terminal.progress("First start") as report:
        diagnoser = live.current(report)
    if live.problem:
        print(f"camse: Confirmed notes are not being used. {live.problem}", file=sys.stderr)
    return diagnoser


def _print_json(value: object) -> None:
    print(json.dumps(value, ensure_ascii=False, indent=2, default=str))


def app(options: Namespace) -> None:
    from app.ui.server import serve

    serve(options.model, options.host, options.port, browser=not options.no_browser)


def diagnose(options: Namespace) -> None:
    text = sys.stdin.read() if options.text == "-" else options.text
    note = Note(hpi=text, age=options.age, sex=options.sex).checked()
    diagnoser = _diagnoser(options)
    result = diagnoser.diagnose(note, top=options.top)
    if options.json:
        _print_json(result.model_dump())
    else:
        print(terminal.result(note, result, diagnoser.bundle.manifest.notice))


def predict(options: Namespace) -> None:
    from app.workflows.predict import predict

    intake, diagnoser = _intake(options), _diagnoser(options)
    with terminal.progress("Predicting") as report:
        count = predict(diagnoser, intake, options.out, report)
    print(f"Wrote {count:,} results to {options.out}.")


def evaluate(options: Namespace) -> None:
    from app.workflows.evaluate import evaluate
    from app.workflows.report import write_report
    from app.workflows.versions import open_model

    intake = _intake(options)
    with terminal.progress("First start") as report:
        bundle = open_model(options.model, report)
    coder = intake.coder(bundle.manifest.full_codes)
    evaluation = evaluate(bundle.ranker, intake.rows(labelled=True), coder)
    if options.report:
        write_report(evaluation, options.report, model=bundle.manifest.version, intake=intake)
    if options.json:
        _print_json(asdict(evaluation))
    else:
        print(terminal.evaluation(evaluation))


def check(options: Namespace) -> None:
    from app.workflows.survey import check_trainable, survey

    rows = _training_set(options)
    found = survey(rows, rows.policy)
    if options.json:
        diseases = [asdict(disease) | {"records": n} for disease, n in found.diseases.most_common()]
        _print_json(
            {
                "columns": rows.export.layouts,
                "rows": found.rows,
                "records": len(found.kept),
                "held_out": len(found.split.held_out),
                "held_out_since": found.split.since,
                "unread": found.unread,
                "naming_their_label": found.naming_their_label,
                "stating_a_conclusion": found.stating_a_conclusion,
                "diagnoses": diseases,
                "left_out": list(map(asdict, found.left_out)),
            }
        )
    else:
        print(terminal.survey(found, rows, everything=True))
    check_trainable(found)


def train(options: Namespace) -> None:
    from app.workflows.dataset import prepare

    rows = _training_set(options)
    data = prepare(rows, rows.policy)
    from app.workflows.new_model import make_model
    from app.workflows.ranking import silent
    from model import team

    with team.joining(), terminal.progress("Training") as report:
        if team.leads():
            print(terminal.survey(data.survey, rows, everything=False), flush=True)
        report = report if team.leads() else silent
        outcome = make_model(
            data, report, out=options.out, seed=options.seed, epochs=options.epochs
        )
    if outcome:
        print(terminal.outcome(outcome, stored=not options.out))


def models(_options: Namespace) -> None:
    from app.workflows.versions import stored

    print(terminal.models(stored(), state().active))


def compare(options: Namespace) -> None:
    from app.workflows.versions import contest, open_version

    active = state().active
    outcome = contest(open_version(options.version), open_version(active))
    print(terminal.contest(outcome, options.version, active))


def activate(options: Namespace) -> None:
    from app.workflows.versions import activate

    activate(options.version)
    print(f"Model {options.version} is now active.")


def rollback(_options: Namespace) -> None:
    from app.workflows.versions import roll_back

    print(f"Model {roll_back()} is now active.")


def export(options: Namespace) -> None:
    from app.workflows.history import export

    export(options.out)
    print(f"Wrote {options.out}.")


def forget(options: Namespace) -> None:
    from app.workflows.erasing import erase_prediction, erase_record

    if options.record is None:
        erasure = erase_prediction(options.prediction, options.model)
    else:
        erasure = erase_record(options.record, options.model)
    if not (erasure.bundles or erasure.in_database):
        raise CamseError("Nothing stored has that id or number: check it on the page.")
    for folder, count in erasure.bundles.items():
        print(f"Erased {count} from the evidence of {folder}.")
    if erasure.in_database:
        print("Erased from the database.")
    print("Backups, exports and your own files are not changed.")


def retention(options: Namespace) -> None:
    from app.workflows.storage import database

    if options.days is not None:
        forever = options.days == "forever"
        if not forever and not (options.days.isdecimal() and 0 < int(options.days) <= 36500):
            raise CamseError("Give the days as a number from 1 to 36500, or as forever.")
        with changing_state() as changed:
            changed.retention_days = None if forever else int(options.days)
    database()
    days = state().retention_days
    print(f"Saved predictions are kept {f'for {days} days' if days else 'forever'}.")


def backup(options: Namespace) -> None:
    from app.workflows.backup import back_up

    back_up(options.file)
    print(f"Wrote {options.file}. It holds patient text: keep it on an encrypted disk.")


def restore(options: Namespace) -> None:
    from app.workflows.backup import restore

    restore(options.file, replace=options.replace)
    print(f"Restored {options.file}.")
