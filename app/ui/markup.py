"""HTML for the page. Everything that a user wrote passes through `escape` here."""

import re
from collections.abc import Iterable, Sequence
from html import escape
from itertools import groupby

from app.translations import Words
from app.workflows.results import Result
from clinical.context import Status
from clinical.errors import CamseError
from clinical.notes import Note
from clinical.reading import read

_LEVELS = 20


def literal(text: str) -> str:
    """Text for a widget's label, which Streamlit reads as Markdown."""
    escaped = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(text.split()))
    # Addresses and :shortcodes: are found even when escaped, but not across a word joiner.
    return re.sub(r"(\\[:@]|www)", "\\1\u2060", escaped)


def notice(kind: str, text: str) -> str:
    return f'<div class="notice {kind}">{escape(text)}</div>'


def error(words: Words, problem: CamseError) -> str:
    return notice("error", words.pick(problem.chinese, str(problem)))


def heading(text: str) -> str:
    return f'<p class="heading">{escape(text)}</p>'


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(line("td", row) for row in rows)
    return f'<table class="listing">{line("th", headings)}{body}</table>'


def small(lines: Iterable[str]) -> str:
    return '<div class="small">' + "".join(f"<p>{escape(line)}</p>" for line in lines) + "</div>"


def warnings(words: Words, result: Result) -> str:
    """Red flags and uncertainty: what goes above a ranking."""
    blocks = [
        f'<div class="notice flag"><b>{escape(words.pick(flag.message, flag.message_en))}</b> '
        f"<span>{escape(words('set_off_by', words='、'.join(flag.words)))}</span><br>"
        f"{escape(words.pick(flag.action, flag.action_en))}</div>"
        for flag in result.red_flags
    ] or [small([words("no_flags")])]
    return "".join(blocks) + (notice("caution", words(result.reason)) if result.reason else "")


def highlighted(title: str, note: Note, weights: Sequence[float], *, hue: str) -> str:
    """`note.text` as typed, shaded by `weights` from -1 to 1, with what is not present marked."""
    marks = [""] * len(note.text)
    for mention in read(note).mentions:
        if mention.status != Status.PRESENT:
            mark = "denied" if mention.status == Status.DENIED else "elsewhere"
            for start, end in filter(None, (mention.span, mention.cue)):
                marks[start:end] = [mark] * (end - start)
    styles = [(mark, round(weight * _LEVELS)) for mark, weight in zip(marks, weights, strict=True)]
    spans = []
    for (mark, level), run in groupby(
        zip(styles, note.text, strict=True), key=lambda pair: pair[0]
    ):
        text = escape("".join(char for _, char in run))
        shade = "against" if level < 0 else hue if level else ""
        style = f"--level:{abs(level) / _LEVELS}"
        spans.append(f'<span class="{mark} {shade}" style="{style}">{text}</span>')
    return f'<div class="card"><h4>{escape(title)}</h4><p class="note">{"".join(spans)}</p></div>'


def bars(rows: Sequence[tuple[str, float]]) -> str:
    """Signed values as bars from a common centre line."""
    widest = max((abs(value) for _, value in rows), default=0) or 1
    cells = [
        f'<span>{escape(label)}</span><span class="track">'
        f'<i class="{"for" if value > 0 else "against"}"'
        f' style="width:{50 * abs(value) / widest:.1f}%"></i></span><span>{value:+.2f}</span>'
        for label, value in rows
    ]
    return f'<div class="bars">{"".join(cells)}</div>'
