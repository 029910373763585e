"""Progress, Ctrl-C, and runs that are split over an executor."""

import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import mixtime

RUN = {"min": 1, "max": 9, "weight": "x", "start": 1, "chains": 4096, "steps": 400}
ENDLESS = RUN | {"steps": 1e12, "backend": "cpu"}


def but_for_backend(result):
    return result.to_dict() | {"backend": None}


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
