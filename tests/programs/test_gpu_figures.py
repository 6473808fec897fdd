"""The scripts that sum up a run on a real GPU, given figures that are made up."""

import json
import sys

import pytest
from jobs import ROOT, run

from timeline import describe_median_step, read_trace


def test_the_timeline_shows_the_median_step_and_what_each_kernel_adds():
    deliver = "ringlet::cuda::(anonymous namespace)::deliver_kernel(Parcel*, int, long)"
    product = "void ringlet::cuda::mma_gemm_kernel<__nv_bfloat16, (ringlet::cuda::Sum)1>(int)"
    rows = [(0, 900, 7, 0, 0, "copy")]
    for start, took in ((1000, 50_000), (61_000, 9000), (73_000, 3000), (79_000, 1000)):
        rows += [(start + 500, start + took, 7, 8, 128, product), (start, start + 2000, 7, 3, 256, deliver)]
    lines = describe_median_step(read_trace("".join("\t".join(map(str, row)) + "\n" for row in rows))).splitlines()
    assert "of 3 steps takes 12.0 us, in 2 launches" in lines[0]
    assert lines[3].split() == ["0.5", "8.5", "7.0", "7", "8", "128", "mma_gemm<bfloat16,1>"]
    assert "3.0 us pass" in lines[4]
    with pytest.raises(SystemExit, match="no whole step"):
        describe_median_step([])


def test_each_target_is_judged_by_its_worst_figure(tmp_path):
    ratios = {"sgemm/256": 0.1, "sgemm/4096": 0.99, "sgemm/8192": 0.95, "cnn/conv2/dx": 1.4, "alexnet/conv2/dx": 1.0}
    runs = [{"name": f"{name}/iterations:9/manual_time", "vs_vendor": ratio} for name, ratio in ratios.items()]
    (tmp_path / "kernels").write_text(json.dumps({"benchmarks": [*runs, {"name": "cnn/update/adam"}]}))
    (tmp_path / "steps").write_text(json.dumps({"cnn, batch 128": 2.5, "seconds to 99%": 0.3}))
    (tmp_path / "cut").write_text('{"benchmarks": [')
    job = run([sys.executable, ROOT / "bench" / "targets.py", *tmp_path.iterdir()], tmp_path)
    assert [line[53:].partition(";")[0] for line in job.stdout.splitlines()[1:]] == [
        "0.950, missed (sgemm/8192",
        "1.000, met (alexnet/conv2/dx",
        "not measured",
        "1.400, met (cnn/conv2/dx",
        "not measured",
        "2.500, met",
        *["not measured"] * 5,
        "0.300, missed",
    ]
    assert "Leaving out" in job.stderr
