"""From a training set to a stored model that is active if it is the better one."""

from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from app.workflows import audit, bundles, sealed, versions
from app.workflows.audit import Action
from app.workflows.bundles import Manifest
from app.workflows.dataset import Dataset
from app.workflows.evaluate import Accuracy
from app.workflows.home import changing_state, models_path, state
from app.workflows.people import Person
from app.workflows.ranking import Report
from app.workflows.resuming import resumable
from app.workflows.train import train
from app.workflows.versions import Contest
from clinical.errors import CamseError
from model import team
from model.settings import Settings


@dataclass(frozen=True)
class Outcome:
    version: str
    folder: Path
    held_out: Accuracy
    rival: str  # the version that was active
    contest: Contest | None = None
    activated: bool = False


def make_model(
    by: Person, data: Dataset, report: Report, *, out: Path | None, seed: int, epochs: int | None
) -> Outcome | None:
    """With `out`, the bundle goes there and is never activated. None but in a team's leader."""
    version = sealed.new_version()
    folder = (out or models_path() / version).resolve()
    if team.leads():
        sealed.check_free(folder)
        audit.record(by, Action.TRAIN, version, f"{len(data.records)} records")
    settings = Settings(seed=seed)
    settings = replace(settings, epochs=epochs, min_steps=0) if epochs else settings
    read = ((s.text, s.split, s.age_group, s.sex) for s in data.statements + data.unlabelled)
    with resumable(chain([settings, data.training, data.labels], read)) as kept:
        bundle = train(data, settings, version, report, kept)
        if not team.leads():
            return None
        bundles.save(bundle, folder)
    held_out = Accuracy.of(list(bundle.manifest.held_out.values()))
    outcome = Outcome(version, folder, held_out, state().active)
    if out:
        with changing_state() as changed:
            changed.outside = [*filter(Manifest.exists, changed.outside), folder]
        return outcome
    try:
        contest = versions.contest(bundle, versions.open_version(outcome.rival))
        better = contest is not None and contest.new_is_better
    except CamseError:  # the active model does not open, so any that does is better
        contest, better = None, True
    if better:
        versions.activate(by, version)
    return replace(outcome, contest=contest, activated=better)
