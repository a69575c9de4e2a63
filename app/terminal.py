"""Results and progress as text for a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from app.translations import Words, percent
from clinical.notes import Note

if TYPE_CHECKING:
    from app.workflows.bundles import Bundle
    from app.workflows.dataset import Dataset
    from app.workflows.evaluate import Accuracy, Evaluation
    from app.workflows.results import Result
    from app.workflows.versions import Contest

_BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed} spent, {remaining} left"
_EXCERPT = 60
_HEADINGS = f"{'records':>8}  {'top-1':<20}{'top-3':<20}{'top-5':<20}"


@contextmanager
def progress(job: str) -> Iterator[Callable[[str, float], None]]:
    """A bar on standard error, which appears only if there is progress to report."""
    bar: Any = None

    def report(stage: str, done: float) -> None:
        nonlocal bar
        if bar is None:
            from tqdm import tqdm

            interval = 0.2 if sys.stderr.isatty() else 15
            bar = tqdm(desc=job, total=1000, bar_format=_BAR, smoothing=0, mininterval=interval)
        bar.set_description_str(f"{job}: {stage}", refresh=False)
        bar.update(max(int(1000 * done) - bar.n, 0))

    try:
        yield report
    finally:
        if bar is not None:
            bar.close()


def _plain(text: str) -> str:
    """Users' text, without the control characters that a terminal would obey."""
    return "".join(char if char.isprintable() else " " for char in text)


def result(note: Note, result: "Result", *, starter: bool) -> str:
    words = Words("en")
    lines = [
        f"RED FLAG  {flag.message_en} ({', '.join(flag.words)}). {flag.action_en}"
        for flag in result.red_flags
    ] or [words("no_flags")]
    if result.reason:
        lines.append(words(result.reason))
    lines.append("")
    for place, diagnosis in enumerate(result.diagnoses, 1):
        share = percent(diagnosis.probability)
        mark = "*" if diagnosis.in_differential else " "
        lines.append(f"{place:>2}. {share:>6} {mark} {words.disease(diagnosis)}")
        for cited in diagnosis.evidence[:1]:
            excerpt = cited.text[:_EXCERPT] + "…" * (len(cited.text) > _EXCERPT)
            lines.append(f"{'':13}[{cited.id}] {excerpt}")
    lines += ["", f"* {words('differential_help')}", *words.remarks(note, result)]
    if result.questions:
        lines.append(f"{words('ask_next')}: {', '.join(map(words.finding, result.questions))}")
    lines.append(words("starter_notice" if starter else "notice"))
    return "\n".join(map(_plain, lines))


def _figures(accuracy: "Accuracy") -> str:
    return f"{accuracy.records:>8}  {accuracy.top1!s:<20}{accuracy.top3!s:<20}{accuracy.top5!s:<20}"


def _left_out(reasons: dict[str, int]) -> list[str]:
    return [f"Left out {rows:,} rows with {reason}." for reason, rows in reasons.items()]


def evaluation(figures: "Evaluation") -> str:
    from app.workflows.results import title

    lines = [f"{_HEADINGS}{'F1':>6}  diagnosis"]
    for disease in figures.per_disease:
        name = title(disease.code, disease.name) + (
            "" if disease.in_model else " (not in the model)"
        )
        lines.append(f"{_figures(disease)}{100 * disease.f1:6.1f}  {_plain(name)}")
    lines += ["", f"{_figures(figures)}{'':6}  all", ""]
    lines += [
        f"Macro-F1 {figures.macro_f1}. Expected calibration error {figures.calibration_error:.3f}.",
        f"The differential lists {figures.differential_length:.1f} diagnoses on average and holds"
        f" the recorded one in {figures.differential_coverage}.",
        "Figures are percentages, with 95% confidence intervals.",
        *_left_out(figures.left_out),
    ]
    if figures.also_in_training:
        lines.append(
            f"{figures.also_in_training:,} records also trained the model, which flatters it."
        )
    return "\n".join(lines)


def dataset(data: "Dataset") -> str:
    held_out = len(data.records) - data.training
    summary = (
        f"{len(data.records):,} records of {len(data.diseases)} diagnoses; {held_out:,} held out."
    )
    return "\n".join([summary, *_left_out(data.left_out)])


def held_out(bundle: "Bundle") -> str:
    from app.workflows.evaluate import Accuracy

    accuracy = Accuracy.of(list(bundle.manifest.held_out.values()))
    return f"{_HEADINGS}\n{_figures(accuracy)}on its held-out records"


def contest(outcome: "Contest | None", active: "Bundle") -> str:
    if outcome is None:
        return "The active model has learnt from every held-out record, so they cannot be compared."
    return (
        f"On the same held-out records:\n{_figures(outcome.new)}new\n"
        f"{_figures(outcome.active)}active ({active.manifest.version})"
    )
