"""The peer to beat: fine-tuned BERT. Needs `pip install transformers`."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from clinical.notes import Note
from model.batches import by_length, shuffled
from model.devices import cpu_has_bf16, pick_device

EPOCHS = 3
BATCH = 32
LEARNING_RATE = 5e-5


def fine_tune(
    name: str, notes: Sequence[Note], labels: Tensor
) -> Callable[[Sequence[Note]], Tensor]:
    """Train `name`, a hub name or a folder, in bf16. Returns a function from notes to logits."""
    torch.manual_seed(0)
    device = pick_device()
    tokenizer = AutoTokenizer.from_pretrained(name)
    classes = int(labels.max()) + 1
    bert = AutoModelForSequenceClassification.from_pretrained(name, num_labels=classes).to(device)

    def encode(notes: Sequence[Note]) -> list[Tensor]:
        firsts = [f"{note.age} {note.chief_complaint}" for note in notes]
        ids = tokenizer(firsts, [note.hpi for note in notes], truncation=True, max_length=256)
        return [torch.tensor(row) for row in ids["input_ids"]]

    def logits(encoded: Sequence[Tensor], group: list[int]) -> Tensor:
        inputs = tokenizer.pad(
            {"input_ids": [encoded[index] for index in group]},
            pad_to_multiple_of=4,
            return_tensors="pt",
        ).to(device)
        with torch.autocast(device.type, torch.bfloat16):
            result: Tensor = bert(**inputs).logits.float().cpu()
        return result

    encoded = encode(notes)
    groups = [group for _ in range(EPOCHS) for group in shuffled(encoded, size=BATCH)]
    optimizer = torch.optim.AdamW(bert.parameters(), LEARNING_RATE, fused=True)
    bert.train()
    for step, group in enumerate(groups, 1):
        done = step / len(groups)
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(done / 0.1, (1 - done) / 0.9)
        optimizer.zero_grad()
        torch.autograd.backward(functional.cross_entropy(logits(encoded, group), labels[group]))
        optimizer.step()
    bert.eval()

    @torch.no_grad()
    def predict(notes: Sequence[Note]) -> Tensor:
        encoded = encode(notes)
        result = torch.empty(len(notes), classes)
        for group in by_length(encoded, range(len(encoded)), size=BATCH):
            result[group] = logits(encoded, group)
        return result

    return predict


def forwards(name: str) -> Iterator[tuple[str, Callable[[Sequence[Note]], None]]]:
    """Its forward pass in each floating-point type that this CPU has, batched by length."""
    tokenizer = AutoTokenizer.from_pretrained(name)
    ids = cache(lambda note: torch.tensor(tokenizer(note.text, truncation=True)["input_ids"]))
    dtypes = {"fp32": torch.float32} | ({"bf16": torch.bfloat16} if cpu_has_bf16() else {})

    @torch.inference_mode()
    def forward(bert: torch.nn.Module, notes: Sequence[Note]) -> None:
        encoded = list(map(ids, notes))
        for group in by_length(encoded, range(len(encoded)), size=BATCH):
            padded = pad_sequence([encoded[at] for at in group], batch_first=True)
            bert(padded, attention_mask=padded > 0)

    for label, dtype in dtypes.items():
        bert = AutoModel.from_pretrained(name, dtype=dtype).eval()
        yield label, partial(forward, bert)
