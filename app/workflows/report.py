"""An evaluation as one HTML file that needs no script and no network."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from app.workflows.evaluate import Evaluation
from app.workflows.home import check_output
from app.workflows.intake import Intake
from clinical.data import ASSETS
from db.files import replacing


def report_html(evaluation: Evaluation, *, model: str, source: str) -> str:
    templates = Environment(
        loader=FileSystemLoader(ASSETS), autoescape=True, undefined=StrictUndefined
    )
    return templates.get_template("report.html").render(e=evaluation, model=model, source=source)


def write_report(evaluation: Evaluation, path: Path, *, model: str, intake: Intake) -> None:
    check_output(path, *intake.sources)
    names = [source.name if isinstance(source, Path) else str(source) for source in intake.sources]
    with replacing(path) as draft:
        draft.write_text(report_html(evaluation, model=model, source=", ".join(names)), "utf-8")
