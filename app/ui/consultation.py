"""The diagnosis page: the note, its ranking, and saving."""

import streamlit as st

from app.translations import Words, percent
from app.ui import evidence, markup, saving, state
from app.ui.state import Consultation
from app.workflows.diagnose import TOP, Diagnoser, with_answer
from clinical.data import read_table
from clinical.demographics import Sex
from clinical.errors import CamseError
from clinical.notes import Note

_LISTED = 8  # at most, however long the differential


def show(words: Words) -> None:
    diagnoser = state.diagnoser(words)
    st.html(markup.small([words(diagnoser.bundle.manifest.notice)]))
    problem = _diagnose(diagnoser) if st.session_state.pop("asked", False) else None
    current: Consultation | None = st.session_state.get("consultation")
    left, right = st.columns([5, 6], gap="large")
    with left:
        _fields(words)
    if current is None:
        right.html(
            markup.error(words, problem) if problem else markup.notice("hint", words("start_here"))
        )
        return
    stale = state.typed_note() != current.note
    with left:
        saving.show(words, current, stale)
    with right:
        if stale:
            st.html(markup.notice("caution", words("stale")))
        st.html(markup.warnings(words, current.result))
        _ranking(words, current)
        _questions(words, current, stale)
        st.html(markup.small(words.remarks(current.note, current.result)))
    evidence.show(words, current)


def _diagnose(diagnoser: Diagnoser) -> CamseError | None:
    previous: Consultation | None = st.session_state.get("consultation")
    st.session_state["consultation"] = None
    try:
        note = state.typed_note().checked()
        result = diagnoser.diagnose(note, top=len(diagnoser.bundle.ranker.diseases))
    except CamseError as error:
        return error
    state.put_note(note)
    current = Consultation(note, result, diagnoser)
    if previous and (previous.note, previous.result.model_version) == (note, result.model_version):
        current.token, current.saved = previous.token, previous.saved  # no second row for it
    elif previous and previous.saved:
        st.session_state.update(
            final=None, visit="", as_evidence=False
        )  # they may be the last patient's
    st.session_state["consultation"] = current
    return None


def _fields(words: Words) -> None:
    # Browsers would otherwise remember these and offer them to the next user.
    st.text_input(
        words("chief_complaint"),
        key="chief_complaint",
        placeholder=words("chief_complaint_hint"),
        autocomplete="off",
    )
    st.text_area(words("hpi"), key="hpi", placeholder=words("hpi_hint"), height=130)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.text_input(
            words("age"), key="age", placeholder=words("age_hint"), autocomplete="off", width=140
        )
        st.segmented_control(words("sex"), list(Sex), format_func=words, key="sex")
        st.button(
            words("diagnose"), key="diagnose", type="primary", on_click=state.ask, width="stretch"
        )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(words("examples"), width="content")
        for example in read_table("examples.tsv"):
            note = Note(example["chief_complaint"], example["hpi"], example["age"], example["sex"])
            st.button(
                example[words.language], type="tertiary", on_click=state.start_over, args=(note,)
            )
        st.space("stretch")
        st.button(words("clear"), key="clear", on_click=state.start_over)


def _ranking(words: Words, current: Consultation) -> None:
    diagnoses = current.result.diagnoses
    listed = min(max(TOP, sum(diagnosis.in_differential for diagnosis in diagnoses)), _LISTED)
    st.caption(words("ranking"), help=f"{words('differential')} — {words('differential_help')}")
    everything = st.session_state.get("everything", False)
    shown = diagnoses if everything else diagnoses[:listed]
    bars = "".join(
        f".st-key-rank{place} button{{--share:{diagnosis.probability:.1%}}}"
        for place, diagnosis in enumerate(shown)
    )
    st.html(f"<style>{bars}.st-key-rank{current.chosen} button{{--chosen:1}}</style>")
    with st.container(
        key="ranking", gap="xxsmall", height=300 if everything else "content", border=False
    ):
        for place, diagnosis in enumerate(shown):
            badge = f" :gray-badge[{words('differential')}]" if diagnosis.in_differential else ""
            share = markup.literal(percent(diagnosis.probability))
            st.button(
                f"**{share}** {markup.literal(words.disease(diagnosis))}{badge}",
                key=f"rank{place}",
                on_click=setattr,
                args=(current, "chosen", place),
                width="stretch",
            )
    if len(diagnoses) > listed:
        st.toggle(words("show_all", count=len(diagnoses)), key="everything")


def _questions(words: Words, current: Consultation, stale: bool) -> None:
    if not current.result.questions:
        return
    with st.container(horizontal=True, vertical_alignment="center", key="questions"):
        st.caption(words("ask_next"), width="content")
        for place, finding in enumerate(current.result.questions):
            with st.container(
                horizontal=True, vertical_alignment="center", gap="xxsmall", width="content"
            ):
                st.text(words.finding(finding) + words.pick("？", "?"))
                for answer in ("yes", "no"):
                    st.button(
                        words(answer),
                        key=f"{answer}{place}",
                        on_click=state.ask,
                        args=(with_answer(current.note, finding, present=answer == "yes"),),
                        disabled=stale,
                    )
