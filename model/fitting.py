"""The training loop: Adam, an adversarial step, weight averaging and early stopping."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from model.batches import Batch, Progress, by_length, shuffled
from model.objectives import Objective
from model.settings import Settings

_WARM_UP = 0.05  # of the steps
_LAST_RATE = 0.1  # of the learning rate
_FINAL_RATE = 0.25  # likewise, for the final pass
_AVERAGING = 8  # the average leans on the last eighth or so of the steps
_CLIP = 5.0


def fit(
    objective: Objective,
    encoded: Sequence[Tensor],
    labels: Tensor,
    training: int,
    settings: Settings,
    progress: Progress,
) -> None:
    """Train on the first `training` records, and keep the weights that do best on the rest."""
    wanted = math.ceil(settings.min_steps / math.ceil(training / settings.batch))
    epochs = min(max(settings.epochs, wanted), 4 * settings.epochs)
    trainer = _Trainer(objective, encoded[:training], settings, epochs, progress)
    best_loss, best_epoch, best = math.inf, 0, {}
    for epoch in range(epochs):
        trainer.epoch()
        with trainer.averaged():
            loss = _held_out_loss(objective, encoded, labels, training)
            if loss < best_loss:
                best_loss, best_epoch = loss, epoch
                best = {name: value.clone() for name, value in objective.state_dict().items()}
        if epoch - best_epoch >= max(3, epochs // 3):
            break
    objective.load_state_dict(best)
    objective.eval()


def fit_further(
    objective: Objective, encoded: Sequence[Tensor], settings: Settings, progress: Progress
) -> None:
    """A gentle pass over every record, so that those held out are learnt from as well."""
    gentle = replace(settings, learning_rate=settings.learning_rate * _FINAL_RATE)
    trainer = _Trainer(objective, encoded, gentle, settings.final_epochs, progress)
    for _ in range(settings.final_epochs):
        trainer.epoch()
    trainer.swap()
    objective.eval()


class _Trainer:
    def __init__(
        self,
        objective: Objective,
        encoded: Sequence[Tensor],
        settings: Settings,
        epochs: int,
        progress: Progress,
    ) -> None:
        self._objective, self._encoded, self._settings = objective, encoded, settings
        self._progress = progress
        self._weights: list[Tensor] = [p for p in objective.parameters() if p.requires_grad]
        self._average = [weight.detach().clone() for weight in self._weights]
        self._optimizer = torch.optim.AdamW(self._weights, settings.learning_rate, fused=True)
        self._steps = self._seen = 0
        self._total = epochs * len(encoded)

    def epoch(self) -> None:
        self._objective.train()
        device = self._weights[0].device
        for group in shuffled(self._encoded, size=self._settings.batch):
            self._steps += 1
            self._seen += len(group)
            done = self._seen / self._total
            rate = min(done / _WARM_UP, 1 - done * (1 - _LAST_RATE))
            self._optimizer.param_groups[0]["lr"] = self._settings.learning_rate * rate
            batch = Batch.of([self._encoded[index] for index in group], device)
            self._step(batch, torch.tensor(group, device=device))
            self._progress(done)

    def _step(self, batch: Batch, records: Tensor) -> None:
        settings = self._settings
        self._optimizer.zero_grad()
        shape = *batch.rows.shape[:2], settings.embedding
        shift = torch.zeros(shape, device=records.device, requires_grad=True)
        loss = self._objective.loss(replace(batch, shift=shift), records, remember=True)
        torch.autograd.backward(loss)
        if self._objective.adversarial and shift.grad is not None:
            # Learn also from the nearby embeddings that the network finds hardest.
            direction = functional.normalize(shift.grad.flatten(1)).view(shape)
            hardest = replace(batch, shift=self._objective.adversarial * direction)
            torch.autograd.backward(self._objective.loss(hardest, records, remember=False))
        torch.nn.utils.clip_grad_norm_(self._weights, _CLIP, foreach=True)
        self._optimizer.step()
        share = _AVERAGING / (self._steps + _AVERAGING - 1) if settings.averaging else 1.0
        for average, weight in zip(self._average, self._weights, strict=True):
            average.lerp_(weight.detach(), share)

    @torch.no_grad()
    def swap(self) -> None:
        """Exchange the weights being trained for their running average, or back."""
        for average, weight in zip(self._average, self._weights, strict=True):
            trained = weight.clone()
            weight.copy_(average)
            average.copy_(trained)

    @contextmanager
    def averaged(self) -> Iterator[None]:
        self.swap()
        yield
        self.swap()


@torch.no_grad()
def _held_out_loss(
    objective: Objective, encoded: Sequence[Tensor], labels: Tensor, training: int
) -> float:
    """Cross-entropy at its best temperature: calibration comes later, so it is the fair measure."""
    objective.eval()
    groups = list(by_length(encoded, range(training, len(encoded)), size=32))
    logits = []
    for group in groups:
        batch = Batch.of([encoded[index] for index in group], labels.device)
        logits.append(objective.logits(batch, torch.tensor(group, device=labels.device)))
    scores, targets = torch.cat(logits), labels[[index for group in groups for index in group]]
    scales = torch.logspace(-0.5, 0.5, 21).tolist()
    return min(functional.cross_entropy(scores * scale, targets).item() for scale in scales)
