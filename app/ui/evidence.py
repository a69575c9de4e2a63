"""The chosen diagnosis's evidence: similar records, words for and against, and the matrix."""

import streamlit as st

from app.translations import Words
from app.ui import markup
from app.ui.heatmap import heatmap
from app.ui.state import Consultation
from app.workflows import explain
from app.workflows.explain import Comparison
from app.workflows.results import Cited, Diagnosis

_VIEWS = ("similar", "words", "matrix")
_STRONGEST = 5


def show(words: Words, current: Consultation) -> None:
    diagnosis = current.result.diagnoses[current.chosen]
    with st.container(horizontal=True, vertical_alignment="center", key="evidence"):
        st.html(markup.heading(words("evidence_for", name=words.disease(diagnosis))))
        view = st.segmented_control(
            "view",
            _VIEWS,
            default=_VIEWS[0],
            format_func=words,
            key="view",
            required=True,
            label_visibility="collapsed",
        )
    if view == "words":
        _words(words, current, diagnosis)
        return
    ranker = current.diagnoser.bundle.ranker
    scales = [words("scale_option", width=width) for width in ranker.ensemble.settings.widths]
    controls = st.container(horizontal=True)
    place = controls.selectbox(
        words("similar"),
        range(len(diagnosis.evidence)),
        format_func=lambda place: _summary(diagnosis.evidence[place]),
        key=f"record-{current.token}-{current.chosen}",
    )
    cited = diagnosis.evidence[place]
    pair = explain.compare(ranker, current.note, cited.row)
    title = words("record_title", id=cited.id) + " · " + words(f"origin_{cited.origin}")
    with controls:
        scale, subspace = (_matrix_controls if view == "matrix" else _attention_controls)(
            words, pair, scales
        )
    for column, heading, side in zip(
        st.columns(2), (words("this_note"), title), (pair.note, pair.record), strict=True
    ):
        column.html(
            markup.highlighted(heading, side.note, side.highlight(scale, subspace), hue="attended")
        )
    if view == "matrix":
        _matrix(words, pair, scale or 0)
    else:
        st.html(markup.small([words("attention_help")]))


def _summary(cited: Cited) -> str:
    return f"{cited.score:+.2f} · {cited.id} · {' '.join(cited.text[:60].split())}"


def _attention_controls(
    words: Words, pair: Comparison, scales: list[str]
) -> tuple[int | None, int | None]:
    scale = st.selectbox(
        words("scale"),
        range(len(scales)),
        index=None,
        format_func=scales.__getitem__,
        placeholder=words("overall"),
        key="scale",
        width=140,
    )
    labels = pair.note.labels[scale or 0]
    subspace = st.selectbox(
        words("subspace"),
        range(len(labels)),
        index=None,
        format_func=lambda subspace: f"{subspace + 1} {labels[subspace]}",
        placeholder=words("overall"),
        key="subspace",
        disabled=scale is None,  # each scale has subspaces of its own
        width=200,
    )
    return scale, None if scale is None else subspace


def _matrix_controls(words: Words, _pair: Comparison, scales: list[str]) -> tuple[int | None, None]:
    scale = st.segmented_control(
        words("scale"),
        range(len(scales)),
        default=0,
        format_func=scales.__getitem__,
        key="matrix_scale",
        required=True,
    )
    return scale, None


def _matrix(words: Words, pair: Comparison, scale: int) -> None:
    labels = pair.note.labels[scale], pair.record.labels[scale]
    matrices = {"raw": pair.cells[scale], "signed": pair.contributions[scale]}
    for column, (name, values) in zip(st.columns(2), matrices.items(), strict=True):
        figure = heatmap(words(name), values.tolist(), *labels, limit=1 if name == "raw" else None)
        column.plotly_chart(figure, key=name, config={"displayModeBar": False})
    sums = pair.contributions.sum((1, 2)).tolist()
    terms = " ".join(f"{value:+.2f}" for value in sums)
    st.html(
        markup.small(
            [words("matrix_help"), words("matrix_sum", terms=terms, total=f"{sum(sums):+.2f}")]
        )
    )


def _words(words: Words, current: Consultation, diagnosis: Diagnosis) -> None:
    note = current.note
    if current.effects is None:
        current.effects = explain.word_effects(current.diagnoser.bundle.ranker, note)
    effects = list(
        zip(
            current.effects.spans, current.effects.effects[:, diagnosis.label].tolist(), strict=True
        )
    )
    strongest = max((abs(effect) for _, effect in effects), default=0) or 1
    weights = [0.0] * len(note.text)
    for (start, end), effect in effects:
        weights[start:end] = [effect / strongest] * (end - start)
    ranked = sorted(
        ((note.text[start:end][:12], effect) for (start, end), effect in effects),
        key=lambda item: -item[1],
    )
    shown = [item for item in ranked[:_STRONGEST] if item[1] > 0] + [
        item for item in ranked[-_STRONGEST:] if item[1] < 0
    ]
    left, right = st.columns(2, gap="large")
    left.html(
        markup.highlighted(words("this_note"), note, weights, hue="for")
        + markup.small([words("words_help")])
        + markup.bars(shown)
    )
    parts = [(words(name), value) for name, value in diagnosis.contributions.items() if value]
    right.html(markup.small([words("parts_help")]) + markup.bars(parts))
