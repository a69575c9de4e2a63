"""An evaluation as one HTML file that needs no script and no network."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from app.workflows.evaluate import Evaluation
from app.workflows.home import check_output
from clinical.data import ASSETS
from db.files import replacing


def write_report(evaluation: Evaluation, path: Path, *, model: str, source: Path) -> None:
    check_output(path, source)
    templates = Environment(
        loader=FileSystemLoader(ASSETS), autoescape=True, undefined=StrictUndefined
    )
    page = templates.get_template("report.html").render(
        e=evaluation, model=model, source=source.name
    )
    with replacing(path) as draft:
        draft.write_text(page, "utf-8")
