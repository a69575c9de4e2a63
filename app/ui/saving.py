"""The clinician's final diagnosis, and saving it."""

import streamlit as st

from app.translations import Words
from app.ui import markup
from app.ui.state import Consultation
from app.workflows import history
from clinical.coding import Coder, unspecified
from clinical.diseases import Disease
from clinical.errors import CamseError


def show(words: Words, current: Consultation, stale: bool) -> None:
    bundle = current.diagnoser.bundle
    diseases = {disease.label: disease for disease in bundle.ranker.diseases}
    names = {label: words.disease(disease) for label, disease in diseases.items()}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        final = st.selectbox(
            words("final"),
            list(diseases),
            index=None,
            format_func=lambda label: names.get(label, label),
            key="final",
            placeholder=words("final_hint"),
            accept_new_options=True,
        )
        visit = st.text_input(words("visit"), key="visit", autocomplete="off", width=150)
        pressed = st.button(words("save"), key="save", disabled=stale)
    disease = diseases.get(final) or Coder().disease(final, merge=False) if final else None
    verdict = history.Verdict(
        disease=disease,
        full_code=_full_code(words, disease, bundle.manifest.full_codes) if disease else None,
        visit=visit,
        as_evidence=bool(disease) and st.checkbox(words("as_evidence"), key="as_evidence"),
    )
    if not pressed or stale:
        return
    try:
        number = history.save(current.token, current.note, current.result, verdict)
    except CamseError as error:
        st.html(markup.error(words, error))
        return
    current.saved = True
    message = words("saved", id=number)
    if disease and verdict.as_evidence:
        message += " " + words(
            "joins_later" if bundle.ranker.class_of(disease) is None else "joined"
        )
    st.html(markup.notice("done", message))


def _full_code(
    words: Words, disease: Disease, full_codes: dict[str, list[tuple[str, str]]]
) -> tuple[str, str] | None:
    """It starts on the unspecified one: the others add a grade or site that was never predicted."""
    choices = full_codes.get(disease.code or "")
    if not (choices and disease.code):
        return None
    plain = unspecified(disease.code, choices)
    return st.selectbox(
        words("full_code"),
        choices,
        index=choices.index(plain) if plain else None,
        format_func=" ".join,
        key=f"full_code-{disease.code}",
        placeholder=disease.code,
    )
