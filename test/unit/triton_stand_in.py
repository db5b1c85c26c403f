"""A stand-in for Triton's HIP driver: code objects run on the executor, and time is made up."""

from types import SimpleNamespace

import numpy as np
from triton.backends.compiler import GPUTarget
from triton.testing import do_bench

from mirtools import run_kernel
from mirtools.triton.tensors import as_triton_arguments


class StandInDriver:
    """`milliseconds` gives the time of a code object. Timed launches are not executed."""

    def __init__(self, cpu, folder):
        self.cpu, self.folder = cpu, folder
        self.milliseconds = lambda binary: 10.0
        self.clock, self.is_timing, self.is_capturing = 0.0, False, False
        self.binaries, self.executed, self.timed = [], [], []
        self.utils = Utils(self)
        self.launcher_cls = lambda src, metadata: Launcher(self, src, metadata)

    def get_current_device(self):
        return f"stand-in {self.folder}"

    def get_current_stream(self, idx):
        return 0

    def get_current_target(self):
        return GPUTarget("hip", self.cpu, 32 if self.cpu == "gfx1250" else 64)

    def get_benchmarker(self):
        def benchmark(kernel_call, quantiles):
            self.is_timing = True
            try:
                return do_bench(kernel_call, quantiles=quantiles)
            finally:
                self.is_timing = False

        return benchmark

    def get_device_interface(self):
        return SimpleNamespace(
            synchronize=lambda: None,
            Event=lambda enable_timing: Event(self),
            is_current_stream_capturing=lambda: self.is_capturing,
        )

    def get_empty_cache_for_benchmark(self):
        return None

    def clear_cache(self, cache):
        pass


class Event:
    def __init__(self, driver):
        self.driver = driver

    def record(self):
        self.time = self.driver.clock

    def elapsed_time(self, end_event):
        return end_event.time - self.time


class Utils:
    def __init__(self, driver):
        self.driver = driver

    def get_device_properties(self, device):
        return {"max_shared_mem": 160 << 10}

    def load_binary(self, name, kernel, shared, device):
        self.driver.binaries.append(kernel)
        return object(), len(self.driver.binaries) - 1, 0, 0, 1024

    def unload_module(self, module):
        pass


class Launcher:
    def __init__(self, driver, src, metadata):
        self.driver, self.kinds = driver, list(src.signature.values())

    def __call__(
        self,
        gridX,
        gridY,
        gridZ,
        stream,
        function,
        kernel_metadata,
        launch_metadata,
        launch_enter_hook,
        launch_exit_hook,
        *args,
    ):
        driver, binary = self.driver, self.driver.binaries[function]
        driver.clock += driver.milliseconds(binary)
        (driver.timed if driver.is_timing else driver.executed).append(binary)
        if driver.is_timing:
            return
        path = driver.folder / "launched.hsaco"
        path.write_bytes(binary)
        arguments = [
            np.asarray(value) if kind[0] == "*" else np.int32(value)
            for kind, value in zip(self.kinds, as_triton_arguments(args), strict=True)
            if kind != "constexpr"
        ]
        scratch = [None, None]
        run_kernel(path, (gridX, gridY, gridZ), arguments + scratch, lds_bytes=kernel_metadata[2])
