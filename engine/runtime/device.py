"""Which processor runs the networks, and at what precision."""

from contextlib import AbstractContextManager

import torch

from rooftrace.engine.runtime.errors import RooftraceError


def available_devices() -> list[str]:
    """Device names, fastest first."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return gpus + ["mps"] * torch.backends.mps.is_available() + ["cpu"]


def choose_device(name: str = "auto") -> torch.device:
    devices = available_devices()
    wanted = {"auto": devices[0], "cuda": "cuda:0"}.get(name, name)
    if wanted not in devices:
        raise RooftraceError(f"There is no device '{name}' here. Use auto, {', '.join(devices)}.")
    return torch.device(wanted)


def send(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """From pinned memory on CUDA, so that the copy runs beside the device's work."""
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def low_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that this device computes faster than float32, if it has one."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return None


def mixed_precision(device: torch.device) -> AbstractContextManager:
    dtype = low_precision(device)
    return torch.autocast(device.type, dtype=dtype, enabled=dtype is not None)
