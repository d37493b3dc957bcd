"""Recording a few steps with torch.profiler."""

import logging
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity, profile

log = logging.getLogger(__name__)

WARMUP_STEPS = 2
RECORDED_STEPS = 5


class StepProfiler:
    def __init__(self, device: torch.device, trace: Path) -> None:
        self._on_gpu, self._trace, self._steps = device.type == "cuda", trace, 0
        activities = [ProfilerActivity.CPU, *([ProfilerActivity.CUDA] if self._on_gpu else [])]
        self._profile = profile(activities=activities)
        self._recording = False

    def after_step(self) -> None:
        self._steps += 1
        if self._steps == WARMUP_STEPS:
            self._profile.start()
            self._recording = True
        elif self._steps == WARMUP_STEPS + RECORDED_STEPS:
            self.close()

    def close(self) -> None:
        if not self._recording:
            return
        self._recording = False
        self._profile.stop()
        self._profile.export_chrome_trace(str(self._trace))
        key = "self_device_time_total" if self._on_gpu else "self_cpu_time_total"
        table = self._profile.key_averages().table(
            sort_by=key, row_limit=12, max_name_column_width=45
        )
        log.info("The operators that took longest:\n%s", table)
