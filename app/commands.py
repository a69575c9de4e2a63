"""What each command does. Each imports its own workflow, and pays for no other."""

import json
import sys
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from app import terminal
from app.workflows.home import model_folder, set_active
from clinical.notes import Note
from db.records import read_records

if TYPE_CHECKING:
    from app.workflows.bundles import Bundle


def _open(model: Path | None) -> "Bundle":
    from app.workflows.versions import open_model

    with terminal.progress("First start") as report:
        return open_model(model, report)


def app(model: Path | None, host: str, port: int | None, no_browser: bool) -> None:
    from app.ui.server import serve

    serve(model, host, port, browser=not no_browser)


def diagnose(model: Path | None, text: str, age: str, sex: str, top: int, json: bool) -> None:
    note = Note(hpi=sys.stdin.read() if text == "-" else text, age=age, sex=sex).checked()
    from app.workflows.diagnose import Diagnoser

    bundle = _open(model)
    result = Diagnoser(bundle).diagnose(note, top=top)
    if json:
        print(result.model_dump_json(indent=2))
    else:
        print(terminal.result(note, result, starter=bundle.manifest.starter))


def predict(model: Path | None, records: Path, out: Path) -> None:
    from app.workflows.diagnose import Diagnoser
    from app.workflows.predict import predict

    diagnoser = Diagnoser(_open(model))
    with terminal.progress("Predicting") as report:
        count = predict(diagnoser, records, out, report)
    print(f"Wrote {count:,} results to {out}.")


def evaluate(model: Path | None, records: Path, json: bool, report: Path | None) -> None:
    from app.workflows.evaluate import evaluate
    from app.workflows.report import write_report

    bundle = _open(model)
    evaluation = evaluate(bundle.ranker, read_records(records, labelled=True))
    if report:
        write_report(evaluation, report, model=bundle.manifest.version, source=records)
    print(_dumps(asdict(evaluation)) if json else terminal.evaluation(evaluation))


def _dumps(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)


def train(records: list[Path], out: Path | None, seed: int, epochs: int | None) -> None:
    from app.workflows import bundles
    from app.workflows.dataset import prepare
    from app.workflows.train import train
    from app.workflows.versions import contest
    from clinical.errors import CamseError
    from model.settings import Settings

    rows = chain.from_iterable(read_records(path, labelled=True) for path in records)
    data = prepare(rows, seed=seed)
    version = bundles.new_version()
    folder = out or model_folder(version)
    bundles.check_free(folder)
    print(terminal.dataset(data), flush=True)

    settings = Settings(seed=seed)
    settings = replace(settings, epochs=epochs, min_steps=0) if epochs else settings
    with terminal.progress("Training") as report:
        bundle = train(data, settings, version, report)
    bundles.save(bundle, folder)
    print(f"Saved model {version} in {folder}.\n{terminal.held_out(bundle)}")
    if out:
        return
    try:
        active = _open(None)
    except CamseError as error:
        print(f"The active model cannot be compared. {error}")
    else:
        outcome = contest(bundle, active, data)
        print(terminal.contest(outcome, active))
        if outcome is None or not outcome.new_is_better:
            print(f"The active model stays. To use the new one anyway: camse activate {version}")
            return
    set_active(version)
    print("The new model is now active.")


def activate(version: str) -> None:
    if version != "starter":
        _open(model_folder(version))
    set_active(None if version == "starter" else version)
    print(f"Model {version} is now active.")


def export(out: Path) -> None:
    from app.workflows.history import export

    export(out)
    print(f"Wrote {out}.")
