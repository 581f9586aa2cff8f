"""``filmcam benchmark``. Nothing here depends on how long a call takes."""

import json

import pytest
import torch

from filmcam_hf.cli import run
from filmcam_hf.errors import RemovalError
from filmcam_hf.evaluation.speed import beside_peers
from filmcam_hf.evaluation.speed.timing import Job, time_alone

CPU = torch.device("cpu")


def test_a_run_without_the_optional_peer(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(beside_peers, "find_spec", lambda name: None)
    parts = "peers,tensor_bf16,batch_fp16,video,pipeline,new_key"
    sizes = ["--sizes", "256", "--rounds", "1", "--limit", "1", "--batch", "2"]
    assert run(["benchmark", "--parts", parts, *sizes, "-o", str(tmp_path)]) == 0
    assert "invisible-watermark is not installed" in capsys.readouterr().out
    results = json.loads((tmp_path / "benchmark.json").read_text())
    assert [row["met"] is None for row in results["peers"]["rows"].values()] == [True, True, False, False, True]
    assert ["peers", *results["interfaces"]] == parts.split(",")
    timings = [by_side["256"] for calls in results["interfaces"].values() for by_side in calls.values()]
    assert all(timing["right"] for timing in [*timings, *results["peers"]["times"].values()])


def test_the_faster_peer_counts_and_a_wrong_result_meets_no_target():
    peers = {"dwtDct encode": 60, "dwtDct decode": 40, "ResNet-50, one pass": 20, "ResNet-50, four passes": 80}
    costs = dict.fromkeys(beside_peers.TARGETS, 10) | peers
    rows = beside_peers.compare({name: {"ms": ms, "right": name != "remove"} for name, ms in costs.items()})
    assert [row["speedup"] for row in rows.values()] == [6, 2, 8, 8, 6]
    assert [row["met"] for row in rows.values()] == [True, False, True, True, False]


def test_a_refusal_or_a_failed_check_is_a_wrong_result():
    def refuse(image):
        raise RemovalError("a trace is left")

    jobs = [Job(abs, [-1], bool), Job(abs, [-1, 0], bool), Job(refuse, [1])]
    assert [time_alone(job, CPU, 1)["right"] for job in jobs] == [True, False, False]


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [("--sizes", "big", "whole numbers"), ("--sizes", "20000", "limit"), ("--parts", "gpu", "not among the parts")],
)
def test_refusals(refusal, option, value, cause):
    assert cause in refusal("benchmark", option, value)
