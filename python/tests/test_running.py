"""Progress, Ctrl-C, and runs that are split over an executor."""

import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import mixtime

RUN = {"min": 1, "max": 9, "weight": "x", "start": 1, "chains": 4096, "steps": 400}
ENDLESS = RUN | {"steps": 1e12, "backend": "cpu"}


def but_for_backend(result):
    return result.to_dict() | {"backend": None}


@pytest.fixture(autouse=True)
def ctrl_c_is_heard():
    """A shell starts background jobs with SIGINT ignored, and Python leaves it so."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def test_ctrl_c_leaves_the_answer_so_far_and_spares_later_calls():
    def press(status):
        if status.stage == "running" and status.done > 1e7:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt) as caught:
        mixtime.tv("path", **ENDLESS, progress=press)
    partial = caught.value.partial
    assert 0 < partial.curve.step[-1] < 1e12
    assert "interrupted" in [warning.code for warning in partial.warnings]
    assert mixtime.tv("path", **RUN).curve.step[-1] == 400


def test_a_failing_callback_ends_the_run():
    with pytest.raises(ZeroDivisionError):
        mixtime.sample("path", **ENDLESS, progress=lambda _: 1 / 0)


def test_the_bar_shows_only_when_wanted(capsys):
    with ThreadPoolExecutor(1) as pool:
        mixtime.tv("path", **RUN, executor=pool, shards=2)
        assert capsys.readouterr().err == ""
        mixtime.tv("path", **RUN, executor=pool, shards=2, progress=True)
        assert "shards" in capsys.readouterr().err


def test_parts_merge_from_memory_and_from_files(tmp_path):
    parts = [mixtime.tv_shard("path", **RUN, shard=(index, 3)) for index in (3, 1, 2)]
    parts[0].save(tmp_path / "3.json")
    assert mixtime.merge([tmp_path / "3.json", *parts[1:]]) == mixtime.tv("path", **RUN)
    with pytest.raises(mixtime.InputError, match="missing: 3/3"):
        mixtime.merge(parts[1:])


@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})
)
def test_a_process_pool_gives_the_single_run(method, tmp_path):
    single = mixtime.tv("path", **RUN)
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        assert mixtime.tv("path", **RUN, executor=pool, shards=3, state=tmp_path / "run") == single
        with pytest.raises(mixtime.InputError, match="give `steps` or `at`"):
            mixtime.tv("path", **RUN | {"steps": None}, executor=pool, shards=2)


class DieAtSecondTask(WorkerPlugin):
    def __init__(self, address):
        self.address = address

    def setup(self, worker):
        self.is_doomed, self.begun = worker.address == self.address, 0

    def transition(self, key, start, finish, **_):
        self.begun += finish == "executing"
        if self.is_doomed and self.begun == 2:
            os._exit(1)


def test_a_dask_cluster_that_loses_a_worker_gives_the_single_run():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        doomed = min(client.nthreads())
        client.register_plugin(DieAtSecondTask(doomed))
        result = mixtime.tv("path", **RUN, threads=1, executor=client.get_executor(), shards=12)
        assert doomed not in client.nthreads()
    assert but_for_backend(result) == but_for_backend(mixtime.tv("path", **RUN))


def test_dask_reads_a_mended_file_afresh(tmp_path):
    weights = tmp_path / "weights.csv"
    keys = {"weights": weights, "start": "min", "chains": 256, "steps": 20}
    local = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": None}
    with Client(processes=False, n_workers=1, **local) as client:
        split = {"executor": client.get_executor(), "shards": 2}
        weights.write_text("1\n-2\n")
        # Holding the error keeps its task, and so its outcome, in the scheduler.
        with pytest.raises(mixtime.InputError) as held:
            mixtime.tv("path", **keys, **split)
        for text in ("1\n2\n", "3\n2\n1\n"):
            weights.write_text(text)
            whole = mixtime.tv("path", **keys)
            assert but_for_backend(mixtime.tv("path", **keys, **split)) == but_for_backend(whole)
    assert "negative" in str(held.value)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
@pytest.mark.parametrize(
    "job",
    [
        lambda path, **shared: mixtime.tv_from_draws(path, **shared),
        lambda path, **shared: mixtime.exact("path", weights=path, **shared),
    ],
)
def test_ctrl_c_gives_up_on_a_read_that_never_ends(job, tmp_path):
    pipe = tmp_path / "pipe.csv"
    os.mkfifo(pipe)
    with ExitStack() as writers:

        def press(_):
            # This opens once the job is reading, and runs only if the job has released the GIL.
            writers.enter_context(pipe.open("w"))
            signal.raise_signal(signal.SIGINT)

        with pytest.raises(KeyboardInterrupt) as caught:
            job(pipe, threads=1, progress=press)
        assert caught.value.partial is None
        assert mixtime.exact("path", weights=[1, 2], threads=1).states == 2
