"""The history page: search, reopen and export saved predictions."""

from functools import partial

import streamlit as st

from app.translations import Words, percent
from app.ui import markup, state
from app.workflows import erasing, history
from app.workflows.results import title
from app.workflows.storage import database, evidence_id
from clinical.notes import Note
from db.schema import Prediction

_LISTED = 50
_FORMATS = {"CSV": ".csv", "Excel": ".xlsx", "SQLite": ".sqlite"}


def show(words: Words) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        search = st.text_input(
            words("search"), key="search", placeholder=words("search_hint"), autocomplete="off"
        )
        found = database().search(search, limit=_LISTED)
        for name, suffix in _FORMATS.items():
            st.download_button(
                words("export", format=name),
                partial(history.export_bytes, suffix, search),
                file_name=f"camse-predictions{suffix}",
                key=f"export{name}",
                on_click="ignore",
                disabled=not found,
            )
    if not found:
        st.html(markup.notice("hint", words("nothing_saved")))
        return
    table = st.dataframe(
        [_row(words, prediction) for prediction in found],
        hide_index=True,
        on_select="rerun",
        selection_mode="single-row-required",
        height=min(36 * len(found) + 38, 260),
        key=f"found-{found[0].id}-{search}",  # a selection must not outlive its rows
    )
    if len(found) == _LISTED:
        st.html(markup.small([words("newest", count=_LISTED)]))
    _opened(words, found[next(iter(table.selection.rows), 0)])


def _final(prediction: Prediction) -> str:
    return title(prediction.final_full_code or prediction.final_code, prediction.final_name or "")


def _row(words: Words, prediction: Prediction) -> dict[str, object]:
    return {
        words("number"): prediction.id,
        words("time"): f"{history.local_time(prediction):%Y-%m-%d %H:%M}",
        words("visit_column"): prediction.visit,
        words("chief_complaint"): (prediction.chief_complaint or prediction.hpi)[:40],
        words("top_diagnosis"): prediction.top_diagnosis,
        words("final"): _final(prediction),
    }


def _opened(words: Words, prediction: Prediction) -> None:
    note, result = history.reopen(prediction)
    left, right = st.columns([5, 6], gap="large")
    patient = [f"{words('number')} {prediction.id}", note.age, words(note.sex) if note.sex else ""]
    left.html(
        markup.highlighted(" · ".join(filter(None, patient)), note, [0.0] * len(note.text), hue="")
        + markup.small(
            [
                f"{words('final')}: {_final(prediction) or '—'}",
                words("model_version", version=result.model_version),
            ]
        )
    )
    with left:
        _actions(words, prediction, note)
    rows = [
        (
            words.disease(diagnosis),
            percent(diagnosis.probability),
            ", ".join(cited.id for cited in diagnosis.evidence),
        )
        for diagnosis in result.diagnoses
    ]
    right.container(key="opened").html(
        markup.warnings(words, result)
        + markup.table([words("name"), words("probability"), words("evidence_ids")], rows)
        + markup.small(words.remarks(note, result))
    )


def _actions(words: Words, prediction: Prediction, note: Note) -> None:
    confirmed = database().confirmed(prediction.id)
    if confirmed:
        st.html(markup.small([words("is_evidence", id=evidence_id(confirmed[0].id))]))
    with st.container(horizontal=True):
        st.button(words("reopen"), key="reopen", on_click=state.start_over, args=(note,))
        if confirmed and st.button(words("withdraw"), key="withdraw"):
            erasing.withdraw(prediction.id)
            st.rerun()
        with st.popover(words("erase"), key=f"erasing{prediction.id}"):
            if st.button(words("erase_sure", id=prediction.id), key=f"erase{prediction.id}"):
                erasing.erase_prediction(prediction.id)
                st.rerun()
