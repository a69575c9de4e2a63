from dataclasses import replace

import pytest
import torch

from app.workflows.dataset import prepare
from app.workflows.survey import Policy
from app.workflows.train import train
from app.workflows.versions import contest
from clinical.errors import CamseError
from clinical.notes import Note
from db.records import Row
from model import fitting
from model.settings import Units


def trained(records, settings, report=lambda *_: None):
    return train(prepare(records, Policy(seed=settings.seed)), settings, "test", report)


@pytest.mark.skipif(torch.cuda.is_available(), reason="CUDA's sums are not repeatable")
def test_the_same_seed_gives_the_saved_model_again(records, small_settings, bundle):
    shares = []
    again = trained(records, small_settings, lambda _, done: shares.append(done))
    statements = prepare(records).statements[:20]
    assert torch.equal(
        again.ranker.probabilities(statements), bundle.ranker.probabilities(statements)
    )
    assert shares == sorted(shares)
    assert shares[-1] == pytest.approx(1)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"units": Units.WORDS, "marks": False, "centroid": False, "sms": False, "folds": 2},
        {"widths": (1,), "attention": 0, "subspaces": 1, "projection": 0, "gate": False},
    ],
)
def test_two_classes_and_five_records_are_enough(small_settings, changes):
    texts = {
        "咳嗽流涕": "甲",
        "咳嗽鼻塞": "甲",
        "咳嗽咽痛": "甲",
        "腹泻呕吐": "乙",
        "腹泻腹痛": "乙",
    }
    records = [Row(text, Note(hpi=text), label) for text, label in texts.items()]
    ranker = trained(records, replace(small_settings, **changes)).ranker
    probabilities = ranker.probabilities(prepare(records).statements)
    torch.testing.assert_close(probabilities.sum(1), torch.ones(5))
    assert len(ranker.evidence.records) == 5


def test_training_stops_when_held_out_loss_stops_falling(records, small_settings, monkeypatch):
    calls = []
    monkeypatch.setattr(fitting, "_held_out_loss", lambda *_: calls.append(0) or len(calls))
    trained(records[30:50], replace(small_settings, epochs=9))
    assert len(calls) == 2 * 4  # each network: its best epoch, and three that were no better


def test_one_class_is_refused(records):
    with pytest.raises(CamseError, match="only one diagnosis"):
        prepare(records[:40])


def test_a_contest_gives_the_active_model_no_credit_for_what_it_memorised(records, bundle):
    outcome = contest(bundle, bundle)
    assert outcome.new == outcome.active
    assert not outcome.new_is_better
    forgetful = replace(bundle, manifest=bundle.manifest.model_copy(update={"held_out": {}}))
    assert contest(bundle, forgetful) is None
