"""Real mpiexec jobs on this host, whose checks are in mpi_jobs.py, and life without mpiexec."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tinynet as tn
from tinynet import distributed as dist
from tinynet import layers as nn
from tinynet.cpu import library
from tinynet.data import DataLoader

JOBS = Path(__file__).with_name("mpi_jobs.py")
EXAMPLE = Path(__file__).parents[1] / "examples" / "data_parallel.py"


@pytest.fixture
def mpiexec(tmp_path):
    pytest.importorskip("mpi4py")
    launcher = shutil.which("mpiexec", path=Path(sys.executable).parent)
    if launcher is None:
        pytest.skip("needs the mpich package")
    environment = {k: v for k, v in os.environ.items() if k != "OMP_NUM_THREADS"}

    def run(*arguments, ranks=3, **variables):
        return subprocess.run(
            [launcher, "-n", str(ranks), sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env=environment | {"MPIEXEC_TIMEOUT": "120", **variables},  # ends a job that hangs
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    return run


@pytest.mark.parametrize(
    "job",
    [
        "unequal_shards",
        "sync_options",
        "collectives",
        "unused_parameters",
        "two_wrappers",
        "sharded_loader",
        "sharded_samplers",
        "fitting_with_samplers",
        "validating",
        "accumulating",
        "splitting",
        "drifting",
        "averaging",
        "compiled",
    ],
)
def test_three_ranks(mpiexec, tmp_path, job):
    result = mpiexec(JOBS, job)
    assert result.returncode == 0, result.stderr
    assert len(list(tmp_path.glob("finished*"))) == 3


def test_three_ranks_on_gpus(mpiexec, gpu):
    emulator = getattr(sys.modules["cupy"], "emulator", None)
    result = mpiexec(JOBS, "on_gpus", *([emulator.cache] if emulator else []))
    assert result.returncode == 0, result.stderr


def test_fit_saves_and_shows_progress_on_rank_0_and_resumes_on_all(mpiexec, tmp_path):
    result = mpiexec(JOBS, "fitting")
    assert result.returncode == 0, result.stderr
    assert [path.name for path in tmp_path.glob("rank*")] == ["rank0"]
    assert result.stderr.count("| 0/3 [") == 1


@pytest.mark.parametrize(
    "kind, message",
    [
        ("exception", "rank 1 ends the job with KeyError: 'no such column'"),
        ("before joining", "rank 1 ends the job with KeyError: 'no such column'"),
        ("exit", "(?s)out of data.*out of step.*the end of the script"),
        ("extra step", "out of step.*gradients of backward"),
        ("other shape", r"out of step.*all_reduce \(sum of float32 \(2,\)\)"),
        ("other model", r"needs the same model.* differ in bias float32 \(2,\)"),
    ],
)
def test_a_fault_on_one_rank_ends_the_job(mpiexec, kind, message):
    result = mpiexec(JOBS, "failure", kind, ranks=2)
    assert result.returncode != 0 and "timed out" not in (result.stdout + result.stderr).lower()
    assert re.search(message, result.stderr), result.stderr


@pytest.mark.parametrize("asked", [None, 2])
def test_ranks_share_the_cores_unless_told_otherwise(mpiexec, tmp_path, asked):
    if library.kernels is None or library.kernels.set_threads(2) != 2:
        pytest.skip("needs kernels with threads")
    library.set_num_threads(library._threads)
    mpiexec(JOBS, "threads", ranks=2, **({"OMP_NUM_THREADS": str(asked)} if asked else {}))
    found = [int(path.read_text()) for path in tmp_path.glob("threads*")]
    assert found == [asked or max(library.usable_cores() // 2, 1)] * 2


def test_the_example_learns(mpiexec):
    pytest.importorskip("sklearn")
    pytest.importorskip("matplotlib")
    result = mpiexec(EXAMPLE, "--epochs", 4, ranks=2)
    assert result.returncode == 0, result.stderr
    (accuracy,) = re.findall(r"held-out accuracy: ([\d.]+)", result.stdout)
    assert float(accuracy) > 95


def test_importing_tinynet_does_not_import_mpi4py(mpiexec):
    check = "import sys, tinynet, tinynet.train; assert 'mpi4py' not in sys.modules"
    assert mpiexec("-c", check, ranks=2).returncode == 0


def test_a_job_without_mpi4py_says_how_to_get_it(mpiexec):
    result = mpiexec("-c", "import sys; sys.modules['mpi4py'] = None; import tinynet.distributed")
    assert result.returncode != 0 and 'pip install ".[mpi]"' in result.stderr


def test_processes_that_never_join_split_on_their_own(mpiexec):
    check = "import sys, tinynet as tn; tn.data.random_split(range(4), [2, 2])"
    assert mpiexec("-c", f"{check}; assert 'mpi4py' not in sys.modules", ranks=2).returncode == 0


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "2"}, "srun without PMI.*--mpi=pmix"),
        ({"RANK": "0", "WORLD_SIZE": "2"}, "torchrun.*mpiexec -n"),
        ({"RANK": "0", "WORLD_SIZE": "1"}, None),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "2"}, None),  # the one script of a batch job
    ],
)
def test_another_launcher_is_refused(variables, message):
    command = [sys.executable, "-c", "import tinynet.train; print('alone'); tinynet.distributed"]
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert result.stdout == "alone\n" and bool(result.returncode) == bool(message)
    assert re.search(message or "^$", result.stderr)


def test_without_mpiexec_there_is_one_rank(device):
    assert (dist.get_rank(), dist.get_world_size()) == (0, 1)
    x = tn.tensor([1.0, 2.0])
    assert dist.all_reduce(x, "mean") is dist.broadcast(x) is x and x.tolist() == [1, 2]
    assert [batch.tolist() for batch in DataLoader([1, 2, 3], 2, shard=True)] == [[1, 2], [3]]
    x, plain, model = tn.randn(4, 2), nn.BatchNorm(2), dist.DataParallel(nn.SyncBatchNorm(2))
    for layer in (plain, model):
        (layer(x) ** 3).sum().backward()
    assert model.module.weight.grad.tolist() == plain.weight.grad.tolist()
    assert list(model.state_dict()) == [f"module.{name}" for name in plain.state_dict()]


def test_converting_keeps_parameters_settings_and_other_subclasses():
    model = nn.Sequential(nn.BatchNorm2d(2, momentum=0.3), nn.GhostBatchNorm(2))
    weight = nn.freeze_batch_norm(model)[0].weight
    assert nn.SyncBatchNorm.convert_sync_batchnorm(model) is model
    assert [type(layer) for layer in model] == [nn.SyncBatchNorm, nn.GhostBatchNorm]
    assert model[0].weight is weight and model[0].momentum == 0.3 and not model.train()[0].training
    with pytest.raises(ValueError, match="expects 4 axes"):
        model(tn.ones(3, 2))


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda: dist.all_reduce(1.0), TypeError, "expected a Tensor"),
        (lambda: dist.all_reduce(tn.ones(1), "product"), ValueError, "'product'"),
        (lambda: dist.all_reduce(tn.arange(2), "mean"), TypeError, "mean in int64"),
        (lambda: dist.broadcast(tn.ones(1), 1), ValueError, "below 1, but got 1"),
        (lambda: dist.DataParallel(nn.ReLU), TypeError, "expected a Module"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
