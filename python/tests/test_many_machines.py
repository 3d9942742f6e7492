"""Libraries on workers that have no compiler, and training over MPI."""

import multiprocessing
import os
import pickle
import platform
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster

import mind

ROOT = Path(__file__).parents[2]
SOURCE = "pub fn pick(x: Tensor<f32, [n]>, i: i64) -> f32 { softmax(x)[i] }"
ENVIRONMENT = {"PYTHONPATH": str(ROOT / "python/src")}


@pytest.fixture
def library(tmp_path, monkeypatch):
    """Its file and the compiler are gone."""
    (tmp_path / "lib.so").write_bytes(Path(mind.compile(SOURCE)).read_bytes())
    loaded = mind.load(tmp_path / "lib.so")
    (tmp_path / "lib.so").unlink()
    monkeypatch.setenv("MINDC", "missing")
    monkeypatch.setenv("PYTHONPATH", ENVIRONMENT["PYTHONPATH"])
    return loaded


def test_a_pickle_holds_the_code(library):
    first, second = (pickle.loads(pickle.dumps(library)) for _ in range(2))
    assert first.pick([1, 2], 0) == pickle.loads(pickle.dumps(second.pick))([1, 2], 0) == library([1, 2], 0)
    with pytest.raises(TypeError, match="has no file"):
        os.fspath(first)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the versions are those of x86-64")
def test_only_a_library_for_any_processor_has_two_versions():
    one, both = mind.compile(SOURCE), mind.compile(SOURCE, cpu="any")
    assert [b".avx512" in Path(library).read_bytes() for library in (one, both)] == [False, True]
    assert one([1, 2], 0) == both([1, 2], 0)


def test_a_pool_of_fresh_processes(library):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(library.pick, ([1, 2], 1)) == library([1, 2], 1)
        with pytest.raises(mind.RunError) as failure:
            pool.apply_async(library, ([1, 2], 2)).get(60)
    assert failure.value.code == 6001


def test_a_dask_cluster(library):
    rows = list(np.random.default_rng(0).normal(size=(8, 1000)).astype(np.float32))
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        assert client.gather(client.map(library.pick, rows, i=3)) == [library(row, 3) for row in rows]


def started(ranks, *args):
    command = [
        "mpiexec.openmpi",
        "--allow-run-as-root",
        "--oversubscribe",
        "--mca",
        "btl",
        "self,vader",
        "-n",
        str(ranks),
        sys.executable,
        *map(str, args),
    ]
    return subprocess.Popen(
        command, env=os.environ | ENVIRONMENT, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
    )


def printed(ranks, *args):
    job = started(ranks, *args)
    lines = job.communicate(timeout=300)[0].splitlines()
    assert job.returncode == 0
    return lines


SUMS = """
import numpy as np
from mind import MindError
from mind.distributed import MPI, sum_shards

def terms(shard):
    values = np.random.default_rng(shard).normal(size=7).astype(np.float32) * 10 ** (shard % 4)
    return values[0], values[1:].reshape(2, 3)

for shards in (3, 8, 13):
    level = [np.append(*terms(shard)) for shard in range(shards)]
    while len(level) > 1:
        level = [sum(level[at : at + 2][1:], level[at]) for at in range(0, len(level), 2)]
    scalar, matrix = sum_shards(terms, shards)
    assert matrix.shape == (2, 3) and np.array_equal(np.append(scalar, matrix), level[0])
try:
    sum_shards(lambda shard: np.float32(1 / (2 - shard)), 3)
except (MindError, ZeroDivisionError) as error:
    names = MPI.COMM_WORLD.gather(type(error).__name__)
    if names:
        print(*names)
"""


def test_shards_meet_in_the_tree_and_a_failure_reaches_every_rank():
    assert printed(3, "-m", "mpi4py", "-c", SUMS) == ["MindError MindError ZeroDivisionError"]


def test_training_gives_the_same_weights_on_any_ranks_and_after_a_kill(tmp_path):
    train = [ROOT / "examples/distributed/train.py", "--steps=24", f"--folder={tmp_path}"]
    *_, summary, digest = printed(1, *train)
    assert float(summary.split()[-1]) > 0.9
    assert printed(5, *train)[-1] == digest
    job = started(2, train[0], "--steps=1000000", train[2])
    while not (tmp_path / "checkpoint.npz").exists():
        assert job.poll() is None
        time.sleep(0.005)
    first = (tmp_path / "checkpoint.npz").read_bytes()
    job.send_signal(signal.SIGTERM)
    job.communicate(timeout=60)
    # The job may have gone on beyond the last step.
    (tmp_path / "checkpoint.npz").write_bytes(first)
    start, *_, resumed = printed(3, *train)
    assert resumed == digest
    assert not start.startswith("starting at step 0 ")
