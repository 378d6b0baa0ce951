import csv
import os
import signal
import socket
from pathlib import Path
from unittest.mock import Mock

import dask.array
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_worker

import pyklr
from pyklr import read_chip
from pyklr.cli import main
from pyklr.runtime.threads import resolve_jobs
from pyklr.scoring import Scores, cluster, pipeline, score_array, score_paths
from pyklr.scoring.cluster import map_on_cluster
from pyklr.scoring.results_file import Results
from pyklr.scoring.scene_results import detect_paths
from tests.scenery import sea, ship_detector


@pytest.fixture(scope="module")
def client():
    """Two single-thread worker processes. A nanny replaces one that dies."""
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            env={"PYTHONPATH": str(Path(pyklr.__file__).parents[1])},
        ) as workers,
        Client(workers, set_as_default=False) as client,
    ):
        yield client


def assert_same(scores, expected):
    assert (scores.path, scores.label, scores.error) == (
        expected.path,
        expected.label,
        expected.error,
    )
    assert scores.accepted.tolist() == expected.accepted.tolist()
    np.testing.assert_allclose(scores.novelty, expected.novelty, atol=1e-4)


def residents(client):
    def names(dask_worker):
        return [name for name in dask_worker.plugins if name.startswith("pyklr")]

    return [name for found in client.run(names).values() for name in found]


def test_rows_are_those_of_a_local_run_though_workers_run_elsewhere(
    client, model, many, monkeypatch
):
    monkeypatch.chdir(many.parent)
    scores = Scores.join(score_paths(model, "many", client=client))
    assert_same(scores, Scores.join(score_paths(model, "many")))
    assert not residents(client)


def test_each_worker_gets_the_work_once_and_keeps_to_one_thread(client):
    calls = []

    def work(item):
        calls.append(item)
        return get_worker().address, len(calls), resolve_jobs(2)

    results = list(map_on_cluster(work, range(60), client, 1, 1))
    assert {threads for _, _, threads in results} == {1}
    addresses = {address for address, _, _ in results}
    assert len(addresses) == 2
    for address in addresses:
        counts = sorted(count for where, count, _ in results if where == address)
        assert counts == list(range(1, len(counts) + 1))


def test_slices_cover_the_items_and_shrink_towards_the_end(client):
    slices = list(map_on_cluster(list, range(1003), client, 10, 80))
    assert [item for part in slices for item in part] == list(range(1003))
    assert [len(slices[place]) for place in (0, -2, -1)] == [80, 10, 3]


def test_few_tasks_are_in_flight_and_leaving_early_cleans_up(client, monkeypatch):
    spy = Mock(wraps=client.submit)
    monkeypatch.setattr(client, "submit", spy)
    results = map_on_cluster(list, range(10_000), client, 1, 1)
    assert next(results) == [0]
    assert len(residents(client)) == 2
    results.close()
    assert spy.call_count == 8
    assert not residents(client)


def test_a_dask_array(client, model, simulated):
    chips = np.stack(
        [read_chip(path).image for path in sorted((simulated / "test").rglob("*.000"))]
    )
    expected = model.recognize(chips)
    chips[11, 64, 64] = np.inf
    scores = Scores.join(score_array(model, dask.array.from_array(chips, (7, 64, 128)), client))
    assert scores.path == [str(index) for index in range(30)]
    assert scores.label == [*expected.label[:11], None, *expected.label[12:]]
    assert scores.error[11].startswith("11: ")
    np.testing.assert_allclose(np.delete(scores.novelty - expected.novelty, 11), 0, atol=1e-4)


def test_an_array_of_the_wrong_shape_is_refused_at_once(client, model):
    with pytest.raises(pyklr.ChipError, match="3-D"):
        score_array(model, dask.array.zeros((128, 128)), client)


def test_the_command_resumes_a_local_job_on_the_cluster(client, many, here, monkeypatch):
    def score(*options):
        return main(["score", "model.klr", str(many), *options])

    def rows(name):
        with open(name, newline="") as file:
            return [(row["path"], row["label"], row["error"]) for row in csv.DictReader(file)]

    def stop(results):
        raise pyklr.PyklrError("stopped")

    assert score("-o", "local.csv") == 1
    with monkeypatch.context() as patch:
        patch.setattr(Results, "end", stop)
        score("-o", "cluster.csv")
    os.truncate("cluster.csv.partial", 50_000)
    assert score("-o", "cluster.csv", "--resume", "--scheduler", client.scheduler.address) == 1
    assert rows("cluster.csv") == rows("local.csv")


def test_an_absent_scheduler_is_one_sentence(here, capsys, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert main(["score", "model.klr", "test", "--scheduler", address]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"pyklr: {address}: cannot reach a Dask scheduler")


@pytest.mark.parametrize("address", ["", "127.0.0.1", "127.0.0.1:port", "ftp://127.0.0.1:1", ":1"])
def test_a_malformed_address_is_refused_without_connecting(here, capsys, monkeypatch, address):
    monkeypatch.delattr("distributed.Client")
    assert main(["score", "model.klr", "test", "--scheduler", address]) == 1
    assert "is not a scheduler's address" in capsys.readouterr().err


@pytest.mark.parametrize("deaths", [1, 2])
def test_killing_workers_midway_loses_and_repeats_no_row(client, model, many, deaths, monkeypatch):
    """With both dead, only a replacement that was given the model can finish the job."""
    monkeypatch.setattr(pipeline, "BLOCK", 64)  # Most tasks are then still to come.
    client.wait_for_workers(2)
    processes = list(client.run(os.getpid).values())
    blocks = score_paths(model, many, client=client)
    first = next(blocks)
    for process in processes[:deaths]:
        os.kill(process, signal.SIGKILL)
    assert_same(Scores.join([first, *blocks]), Scores.join(score_paths(model, many)))


def test_scenes_run_on_workers_and_a_bad_one_stops_no_other(client, tmp_path):
    for seed in range(3):
        np.save(tmp_path / f"{seed}.npy", sea(seed)[0])
    (tmp_path / "1.npy").write_bytes(b"")
    local, remote = ([*detect_paths(ship_detector(), tmp_path, client=c)] for c in (None, client))
    assert [bool(result.error) for result in remote] == [False, True, False]
    for got, expected in zip(remote, local, strict=True):
        np.testing.assert_array_equal(got.found.box, expected.found.box)
    assert len(remote[0].found) == 4
