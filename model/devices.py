"""Where tensors live, and at what precision they are multiplied."""

from contextlib import AbstractContextManager

import torch


def pick_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("cpu")


def cpu_has_bf16() -> bool:
    """Emulated, bf16 is slower than fp32."""
    allowed = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return allowed and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def mixed_precision(device: torch.device, *, training: bool) -> AbstractContextManager[object]:
    """fp16 on a card. A CPU trains in bf16 if it can, and ranks in fp32, which is as fast for one
    note and keeps a result the same in any batch."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.float16)
    return torch.autocast("cpu", torch.bfloat16, enabled=training and cpu_has_bf16())
