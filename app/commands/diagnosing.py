"""Commands that diagnose."""

import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from app import terminal
from app.commands.options import intake_of, print_json
from app.workflows import audit as log
from app.workflows import sealed
from app.workflows.audit import Action
from app.workflows.home import active_model_path
from app.workflows.people import local
from clinical.errors import CamseError
from clinical.notes import Note

if TYPE_CHECKING:
    from app.workflows.diagnose import Diagnoser


def _diagnoser(options: Namespace) -> "Diagnoser":
    sealed.check_ahead(options.model or active_model_path())
    from app.workflows.live import LiveModel

    live = LiveModel(options.model)
    with terminal.progress("First start") as report:
        diagnoser = live.current(report)
    if live.problem:
        print(f"camse: Confirmed notes are not being used. {live.problem}", file=sys.stderr)
    return diagnoser


def _log(action: Action, detail: object) -> None:
    """A diagnosis at the keyboard does not wait for a database that is out of order."""
    try:
        log.record(local(), action, detail=detail)
    except CamseError as error:
        print(f"camse: This is not in the audit log. {error}", file=sys.stderr)


def diagnose(options: Namespace) -> None:
    text = sys.stdin.read() if options.text == "-" else options.text
    note = Note(hpi=text, age=options.age, sex=options.sex).checked()
    diagnoser = _diagnoser(options)
    result = diagnoser.diagnose(note, top=options.top)
    _log(Action.DIAGNOSE, result.status)
    if options.json:
        print_json(result.model_dump())
    else:
        print(terminal.result(note, result, diagnoser.bundle.manifest.notice))


def predict(options: Namespace) -> None:
    from app.workflows.predict import predict

    intake, diagnoser = intake_of(options), _diagnoser(options)
    _log(Action.BATCH, "")
    with terminal.progress("Predicting") as report:
        count = predict(diagnoser, intake, options.out, report)
    print(f"Wrote {count:,} results to {options.out}.")


def doctor(_options: Namespace) -> None:
    from app.workflows.doctor import findings

    for subject, finding in findings():
        print(f"{subject:<11}{finding}", flush=True)
