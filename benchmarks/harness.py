"""Timing and memory measurement shared by the benchmarks."""

import os
import platform
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import torch


@dataclass(frozen=True)
class Timing:
    """Quantiles of the seconds that one call takes."""

    low: float
    median: float
    high: float

    def __str__(self) -> str:
        return f"{self.median * 1e3:.4g} ms ({self.low * 1e3:.4g}–{self.high * 1e3:.4g})"


def side_by_side(
    calls: Mapping[str, Callable[[], object]], seconds: float = 0.6, rounds: int = 3
) -> dict[str, Timing]:
    """The 20%, 50% and 80% quantiles of each call, given about `seconds` each.

    The calls take turns, so that a drift in the machine's speed reaches all of them.
    """
    for call in calls.values():
        call()
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            deadline = time.perf_counter() + seconds / rounds
            while (start := time.perf_counter()) < deadline:
                call()
                samples[name].append(time.perf_counter() - start)
    return {name: Timing(*np.quantile(times, [0.2, 0.5, 0.8])) for name, times in samples.items()}


def peak_megabytes(call: Callable[[], object]) -> float:
    """How far resident memory rises during a call. Linux only; use `in_fresh_process`."""
    Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
    before = _status_megabytes("VmRSS")
    call()
    return _status_megabytes("VmHWM") - before


def in_fresh_process(function: Callable[..., Any], *arguments: object) -> Any:
    """So that the call reuses no memory that an earlier one has freed."""
    with get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def _status_megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def hardware() -> str:
    return (
        f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}, {os.cpu_count()} cores, "
        f"{torch.get_num_threads()} threads, torch {torch.__version__}"
    )
