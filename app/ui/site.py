"""The frame around the pages: navigation, language, and errors."""

import logging
import traceback

import streamlit as st

from app.ui import batch, consultation, history, markup, models, state
from clinical.data import ASSETS
from clinical.errors import CamseError

_LANGUAGES = {"zh": "中文", "en": "English"}


def main() -> None:
    st.set_page_config("CAMSE", page_icon=str(ASSETS / "icon.svg"), layout="wide")
    st.html(ASSETS / "page.css")
    words = state.words()
    state.keep_fields()
    pages = {
        "diagnose_page": consultation.show,
        "history_page": history.show,
        "batch_page": batch.show,
        "models_page": models.show,
    }
    with st.container(horizontal=True, vertical_alignment="center"):
        st.html(f'<h1 class="brand">{words("title")}</h1>')
        page = st.segmented_control(
            "page",
            list(pages),
            format_func=words,
            key="page",
            required=True,
            label_visibility="collapsed",
        )
        st.segmented_control(
            "language",
            list(_LANGUAGES),
            format_func=_LANGUAGES.__getitem__,
            key="language",
            required=True,
            label_visibility="collapsed",
        )
    try:
        pages[page or "diagnose_page"](words)
    except CamseError as error:
        st.html(markup.error(words, error))
    except Exception as error:
        # Where it happened and not its message, which could quote a note.
        frames = "".join(traceback.format_tb(error.__traceback__))
        logging.getLogger("camse").error("%s\n%s", type(error).__name__, frames)
        st.html(markup.notice("error", words("unexpected")))
