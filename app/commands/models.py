"""Commands that train, measure and choose diagnosis models."""

from argparse import Namespace
from dataclasses import asdict

from app import terminal
from app.commands.options import intake_of, print_json, training_set_of
from app.workflows.home import state
from app.workflows.people import local


def evaluate(options: Namespace) -> None:
    from app.workflows.evaluate import evaluate
    from app.workflows.report import write_report
    from app.workflows.versions import open_model

    intake = intake_of(options)
    with terminal.progress("First start") as report:
        bundle = open_model(options.model, report)
    coder = intake.coder(bundle.manifest.full_codes)
    evaluation = evaluate(bundle.ranker, intake.rows(labelled=True), coder)
    if options.report:
        write_report(evaluation, options.report, model=bundle.manifest.version, intake=intake)
    if options.json:
        print_json(asdict(evaluation))
    else:
        print(terminal.evaluation(evaluation))


def check(options: Namespace) -> None:
    from app.workflows.survey import check_trainable, survey

    rows = training_set_of(options)
    found = survey(rows, rows.policy)
    if options.json:
        diseases = [asdict(disease) | {"records": n} for disease, n in found.diseases.most_common()]
        print_json(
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

    rows = training_set_of(options)
    data = prepare(rows, rows.policy)
    from app.workflows.new_model import make_model
    from app.workflows.ranking import silent
    from model import team

    with team.joining(), terminal.progress("Training") as report:
        if team.leads():
            print(terminal.survey(data.survey, rows, everything=False), flush=True)
        report = report if team.leads() else silent
        outcome = make_model(
            local(), data, report, out=options.out, seed=options.seed, epochs=options.epochs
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

    activate(local(), options.version)
    print(f"Model {options.version} is now active.")


def rollback(_options: Namespace) -> None:
    from app.workflows.versions import roll_back

    print(f"Model {roll_back(local())} is now active.")
