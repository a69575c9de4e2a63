"""What one browser tab remembers. Only the model is shared between tabs."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

import streamlit as st

from app.translations import Words
from app.ui import markup
from app.ui.server import MODEL_VARIABLE
from app.workflows.diagnose import Diagnoser
from app.workflows.explain import WordEffects
from app.workflows.live import LiveModel
from app.workflows.results import Result
from clinical.demographics import parse_sex
from clinical.notes import Note

_DEFAULTS = {"page": "diagnose_page", "language": "zh"}
_FIELDS = {
    "chief_complaint": "",
    "hpi": "",
    "age": "",
    "sex": None,
    "visit": "",
    "final": None,
    "as_evidence": False,
}

_live = LiveModel(Path(os.environ[MODEL_VARIABLE]) if MODEL_VARIABLE in os.environ else None)


@dataclass
class Consultation:
    note: Note
    result: Result  # ranks every disease
    diagnoser: Diagnoser  # the model that gave it, even if another has since been activated
    token: str = field(default_factory=lambda: uuid4().hex)
    saved: bool = False
    chosen: int = 0
    effects: WordEffects | None = None


def words() -> Words:
    return Words(st.session_state.get("language") or "zh")


def keep_fields() -> None:
    """Streamlit forgets a widget's value while another page shows, unless it is assigned."""
    for key, default in (_DEFAULTS | _FIELDS).items():
        st.session_state[key] = st.session_state.get(key, default)


def diagnoser(words: Words) -> Diagnoser:
    slot = st.empty()

    def report(_stage: str, done: float) -> None:
        slot.progress(done, words("first_start"))

    current = _live.current(report)
    if _live.problem:
        slot.html(markup.error(words, _live.problem))
    else:
        slot.empty()
    return current


def typed_note() -> Note:
    fields = st.session_state
    return Note(fields["chief_complaint"], fields["hpi"], fields["age"], fields["sex"] or "")


def put_note(note: Note) -> None:
    st.session_state.update(
        chief_complaint=note.chief_complaint, hpi=note.hpi, age=note.age, sex=parse_sex(note.sex)
    )


def ask(note: Note | None = None) -> None:
    """Have `note`, or what is typed, diagnosed when the page is next drawn."""
    if note:
        put_note(note)
    st.session_state.update(asked=True, page="diagnose_page")


def start_over(note: Note | None = None) -> None:
    """Forget the patient, and take up `note` if there is one."""
    st.session_state.update(_FIELDS, consultation=None)
    if note:
        ask(note)
