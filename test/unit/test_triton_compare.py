"""`run`, `compare` and the hook's `measure` mode, on the executor and on a stand-in driver."""

import inspect
import sys

import numpy as np
import pytest

from mirtools import MirError

triton = pytest.importorskip("triton")

import triton_samples as samples  # noqa: E402
from triton_stand_in import Launcher, StandInDriver  # noqa: E402

from mirtools.triton import compare, enable, improve, run, summary  # noqa: E402
from mirtools.triton.tensors import as_triton_arguments, copied, differing_elements  # noqa: E402

pytestmark = pytest.mark.triton

SIZES = {"SIDE": 128, "STEP": 64}


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    """On it, the first code object that is loaded takes 10 ms, and any other `gpu.ours`."""
    driver = StandInDriver("gfx950", tmp_path)
    driver.ours = 8.0
    driver.milliseconds = lambda binary: 10.0 if binary == driver.binaries[0] else driver.ours
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    return driver


def miscompile(monkeypatch):
    """Let the rewrite lose a matrix instruction after its proof."""
    real = improve.Improver.improve

    def faulty(self, original):
        outcome = real(self, original)
        return outcome._replace(assembly=outcome.assembly.replace("\tv_mfma", "\t; v_mfma", 1))

    monkeypatch.setattr(improve.Improver, "improve", faulty)


@pytest.mark.parametrize("cpu", ["gfx942", "gfx950", "gfx1250"])
def test_run_executes_the_code_of_each_cpu(cpu):
    arguments, expected = samples.matmul_arguments()
    kernel = run(
        samples.tuned_matmul(), lambda named: (128 // named["SIDE"],), *arguments, arch=cpu
    )
    assert kernel.metadata.target.arch == cpu
    np.testing.assert_array_equal(arguments[2], expected)


def test_run_passes_tuples_floats_views_and_none():
    import ml_dtypes

    source, target = np.arange(400).astype(ml_dtypes.bfloat16), np.zeros(104, np.float32)
    run(triton.jit(samples.scale), (2,), (source[1::2], 2), target[4:], 0.5, 99, None, BLOCK=64)
    np.testing.assert_array_equal(target, [0] * 4 + [n + 0.5 for n in range(99)] + [0])


def test_fp8_types_are_told_apart():
    import ml_dtypes

    for kind in (ml_dtypes.float8_e5m2fnuz, ml_dtypes.float8_e4m3fnuz):
        source, target = np.full(64, 1.5, kind), np.zeros(64, np.float32)
        run(triton.jit(samples.scale), (1,), (source, 1), target, 2.0, 64, None, 64, arch="gfx942")
        assert (target == 3).all()


def test_run_passes_a_tensor_descriptor():
    from triton.tools.tensor_descriptor import TensorDescriptor

    source, target = (
        np.arange(512, dtype=np.float32).reshape(32, 16),
        np.zeros((16, 16), np.float32),
    )
    descriptor = TensorDescriptor.from_tensor(as_triton_arguments(source), [16, 16])
    run(triton.jit(samples.copy_tile), (1,), descriptor, target, 16)
    np.testing.assert_array_equal(target, source[16:])


def test_copies_keep_strides_and_aliasing_and_compare_by_bits():
    whole = np.arange(24, dtype=np.float32).reshape(4, 6)
    first, second = copied((whole[:, 1::2], whole.T))
    first[0, 0] = np.nan
    assert (first.strides, np.isnan(second[1, 0]), whole[0, 1]) == ((24, 8), True, 1)
    assert differing_elements(first, copied(first)) == 0
    assert differing_elements(np.array([0.0, 1.0]), np.array([-0.0, 1.0])) == 1


def test_without_a_gpu_the_executor_compares_and_nothing_is_timed(capsys, monkeypatch):
    arguments, _ = samples.matmul_arguments()
    result = compare(triton.jit(samples.matmul), (1,), *arguments, **SIZES)
    assert (result.equal, result.ratio, result.modelled_ratio < 1) == (True, None, True)
    assert "nothing was timed" in capsys.readouterr().out
    assert (arguments[2] == 1).all()
    with pytest.raises(MirError, match="no measured winner"):
        result.store()
    miscompile(monkeypatch)
    assert list(compare(triton.jit(samples.matmul), (1,), *arguments, **SIZES).differences) == ["c"]


@pytest.mark.parametrize(("ours", "winner"), [(8.0, "mirtools"), (11.0, "Triton")])
def test_the_measured_winner_is_stored_for_later_runs(ours, winner, gpu, capsys):
    gpu.ours = ours
    arguments, expected = samples.matmul_arguments()
    tensors = as_triton_arguments(arguments)
    result = compare(triton.jit(samples.matmul), (1,), *tensors, **SIZES)
    assert (result.equal, result.winner) == (True, winner)
    assert (result.ratio, *result.spread) == pytest.approx([ours / 10] * 3)
    assert f"{ours / 10:.3f} of Triton's time" in capsys.readouterr().out
    theirs, rewritten = gpu.executed
    turns = [one for one, other in zip(gpu.timed, [None, *gpu.timed], strict=False) if one != other]
    assert turns == [theirs, rewritten] * 4

    result.store()
    kernel = triton.jit(samples.matmul)[(1,)](*tensors, **SIZES)
    assert gpu.executed[-1] == (rewritten if winner == "mirtools" else theirs)
    assert ("left to Triton" in summary(kernel)) == (winner == "Triton")
    np.testing.assert_array_equal(arguments[2], expected)
    again = compare(triton.jit(samples.matmul), (1,), *tensors, **SIZES)
    assert again.ratio == pytest.approx(ours / 10)


def test_pytorch_s_tensors_are_copied_and_compared(gpu, monkeypatch):
    torch = pytest.importorskip("torch")
    (a, b, c, depth), _ = samples.matmul_arguments()
    tensors = [torch.from_numpy(a).requires_grad_() * 1, torch.from_numpy(b), torch.from_numpy(c)]
    assert compare(triton.jit(samples.matmul), (1,), *tensors, depth, **SIZES).winner == "mirtools"
    miscompile(monkeypatch)
    assert not compare(triton.jit(samples.matmul), (1,), *tensors, depth, **SIZES).equal
    assert (c == 1).all()


def test_measure_mode_takes_only_the_configuration_that_won(gpu, monkeypatch):
    improved, real = [], improve.Improver.improve
    monkeypatch.setattr(improve.Improver, "improve", lambda *a: improved.append(a) or real(*a))
    # The second configuration wins the tuning, and our code for it is faster still.
    gpu.milliseconds = lambda binary: 10.0 - gpu.binaries.index(binary)
    launcher, chosen = triton.compiler.CompiledKernel.run, {}
    with enable(measure=True):
        for _ in range(2):  # the second time as a new process would, from Triton's cache
            arguments, expected = samples.matmul_arguments()
            tuned = samples.tuned_matmul()
            tuned.cache = chosen
            kernel = tuned[(1,)](*as_triton_arguments(arguments))
            np.testing.assert_array_equal(arguments[2], expected)
            assert (len(improved), tuned.best_config.kwargs) == (1, {"STEP": 64})
            assert kernel.metadata.mirtools["measured"]["ratio"] == pytest.approx(7 / 9)
            assert gpu.executed[-1] == kernel.asm["hsaco"] != gpu.binaries[1]
    assert triton.compiler.CompiledKernel.run is launcher


def test_measure_mode_keeps_triton_s_code_if_ours_differs(gpu, monkeypatch):
    miscompile(monkeypatch)
    arguments, expected = samples.matmul_arguments()
    with enable(measure=True), pytest.warns(UserWarning, match="DIFFERENT elements"):
        kernel = triton.jit(samples.matmul)[(1,)](*as_triton_arguments(arguments), **SIZES)
    assert summary(kernel) == "@matmul: left to Triton, because the outputs differ"
    np.testing.assert_array_equal(arguments[2], expected)


def test_measure_mode_waits_while_a_graph_is_recorded(gpu):
    tensors, kernel = as_triton_arguments(samples.matmul_arguments()[0]), triton.jit(samples.matmul)
    with enable(measure=True):
        gpu.is_capturing = True
        assert "not been launched" in summary(kernel[(1,)](*tensors, **SIZES))
        assert gpu.timed == []
        gpu.is_capturing = False
        assert "measured 0.800" in summary(kernel[(1,)](*tensors, **SIZES))


def test_the_stand_in_has_the_interface_of_triton_s_driver(tmp_path):
    from triton.backends.amd.driver import HIPDriver, HIPLauncher, HIPUtils

    def parameters(function):
        return list(inspect.signature(function).parameters)

    assert parameters(Launcher.__call__) == parameters(HIPLauncher.__call__)
    set_up = inspect.getsource(sys.modules[HIPDriver.__base__.__module__])
    for name, method in inspect.getmembers(StandInDriver, inspect.isfunction):
        if name != "__init__" and f"self.{name} = " not in set_up:
            assert parameters(method) == parameters(getattr(HIPDriver, name))
    for name in dir(StandInDriver("gfx950", tmp_path).utils):
        if name[0] != "_" and name != "driver":
            assert f"self.{name} = " in inspect.getsource(HIPUtils)
