"""A warm diagnosis over the starter's 98 codes, against the literal reference, in one run."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from tempfile import TemporaryDirectory
from uuid import uuid4

from app.workflows import history
from app.workflows.explain import compare, word_effects
from app.workflows.live import LiveModel
from app.workflows.ranking import Ranker
from benchmarks import common
from clinical.notes import MAX_CHARACTERS, Note
from clinical.reading import read
from db.records import read_records
from tests import reference


def milliseconds(job: Callable[[Note], object], notes: Sequence[Note]) -> float:
    """The median, once warm."""
    job(notes[0])
    times = []
    for note in notes:
        started = time.perf_counter()
        job(note)
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times)


def literal(ranker: Ranker, notes: Sequence[Note]) -> Callable[[Note], object]:
    """CAMSE's scoring alone: it is given the neighbours and every segmentation for nothing."""
    encode = ranker.ensemble.vocabulary.encode
    records = [encode(read(record.note).statement) for record in ranker.evidence.stored.records]
    prepared = {}
    for note in notes:
        statement = read(note).statement
        rows = ranker.score([statement]).neighbors[0].tolist()
        prepared[note] = encode(statement), [[records[row] for row in found] for found in rows]
    return lambda note: reference.nearest_scores(ranker.ensemble.camse, *prepared[note])


def confirm(live: LiveModel, note: Note) -> None:
    """Save a note as evidence, and have the model take it up."""
    diagnoser = live.current()
    verdict = history.Verdict(disease=diagnoser.bundle.ranker.diseases[0], as_evidence=True)
    history.save(uuid4().hex, note, diagnoser.diagnose(note), verdict)
    live.current()


def main() -> None:
    live = LiveModel()
    started = time.perf_counter()
    diagnoser = live.current()
    first_start = 1000 * (time.perf_counter() - started)
    ranker = diagnoser.bundle.ranker
    notes = [record.note for record in read_records(common.NOTES / "typical.csv", labelled=True)]
    few = notes[::20]
    text = "".join(note.hpi for note in notes)
    whole = milliseconds(diagnoser.diagnose, notes)
    slow = milliseconds(literal(ranker, few), few)
    timed = {
        "one diagnosis, text to full result": whole,
        "the literal reference, CAMSE's scores only": slow,
        "attention and matrix for one record": milliseconds(partial(compare, ranker, row=0), few),
        "words for and against": milliseconds(partial(word_effects, ranker), few),
        "a note in a batch": milliseconds(lambda _: diagnoser.diagnose_all(notes), few[:3])
        / len(notes),
    }
    for length in (MAX_CHARACTERS // 10, MAX_CHARACTERS):
        long = [replace(Note(), hpi=text[:length])] * 3
        timed[f"one diagnosis of {length:,} characters"] = milliseconds(diagnoser.diagnose, long)
    timed["confirming a note as evidence"] = milliseconds(partial(confirm, live), few)
    timed["first start: building the starter's evidence"] = first_start
    command = [sys.executable, "-m", "app", "diagnose"]
    timed["`camse diagnose`, cold"] = milliseconds(
        lambda note: subprocess.run([*command, note.hpi], capture_output=True, check=True), few[:3]
    )
    print(common.hardware(), end="\n\n")
    common.print_table(["what", "ms"], [[name, f"{value:.1f}"] for name, value in timed.items()])
    print(f"A diagnosis is {slow / whole:.0f} times faster than the literal reference.")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        os.environ["CAMSE_HOME"] = folder
        main()
