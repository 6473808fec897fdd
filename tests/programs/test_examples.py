"""The programs in examples/, and the rest of the API for loops written by hand."""

import json
import math
import re

import pytest
from jobs import BUILD, SGD, assert_same_losses, gpusim, mpirun, run, write_digits

EXAMPLES = BUILD / "examples"


def output(*command):
    job = run(command, None)
    assert job.status == 0, job.stderr
    return job.stdout


def test_the_loop_by_hand_learns_alike_on_one_rank_and_on_three():
    alone, shared = (
        [float(loss) for loss in re.findall(r"loss (\S+)", output(*mpirun(ranks), EXAMPLES / "by_hand"))]
        for ranks in (1, 3)
    )
    assert len(alone) == 5
    assert alone[-1] < 0.2
    assert shared == pytest.approx(alone, abs=0.01)  # 500 steps: rounding flips a ReLU now and then.


@pytest.mark.parametrize("on_gpus", [False, True])
def test_a_loop_by_hand_gives_the_model_of_train_mnist(train, data, tmp_path, on_gpus):
    steps, saved = 9, tmp_path / "own.safetensors"  # Past the short batch, into the second epoch.
    under = gpusim(3) if on_gpus else ()
    ranks, count, loss, correct = map(float, output(*under, *mpirun(3), BUILD / "own_loop", data, steps, saved).split())
    assert ranks == 3

    flags = ("--model", "softmax", *SGD, "--batch-size", 16, "--seed", 3)
    expected = train(*flags, "--max-steps", steps).summary["test"]
    assert {"count": count, "loss": loss, "accuracy": correct / count} == pytest.approx(expected, abs=1e-4)
    reloaded = train("--model", "softmax", "--init", saved, *SGD, "--lr", 1e-9, "--max-steps", 1)
    assert reloaded.summary["test"] == pytest.approx(expected, abs=1e-4)


def test_an_error_in_a_loop_by_hand_is_printed_once(tmp_path):
    data = write_digits(tmp_path / "data", test=0)
    job = run([*mpirun(3), BUILD / "own_loop", data, 1, tmp_path / "own.safetensors"], None)
    assert job.stderr.count(f"own_loop: {data}: has no labelled test or validation images") == 1
    assert job.status == 2


def test_an_own_network_gets_ranks_and_resuming(data, tmp_path):
    def train(name, ranks, steps):
        flags = ("--device", "cpu", "--data", data, *SGD, "--batch-size", 16, "--log-every", 1, "--max-steps", steps)
        return run(
            [*mpirun(ranks), EXAMPLES / "own_network", "train", *flags, "--out", tmp_path / name], tmp_path / name
        )

    assert len(train("resumed", ranks=3, steps=4).losses) == 4
    resumed = train("resumed", ranks=2, steps=8)
    assert "block.second" in resumed.stdout
    assert_same_losses(resumed, train("straight", ranks=1, steps=8))


def test_an_own_network_is_exported_with_its_branch(data, tmp_path):
    numpy, onnxruntime = pytest.importorskip("numpy"), pytest.importorskip("onnxruntime")
    program, folder, exported = EXAMPLES / "own_network", tmp_path / "run", tmp_path / "residual.onnx"
    output(program, "train", "--device", "cpu", "--data", data, "--max-steps", 5, "--out", folder)
    output(program, "export", folder, "--onnx", exported)

    images = data / "t10k-images-idx3-ubyte"
    lines = output(program, "predict", folder, images, "--format", "jsonl").splitlines()
    pixels = numpy.frombuffer(images.read_bytes()[16:], numpy.uint8).reshape(-1, 1, 28, 28) / numpy.float32(255)
    powers = numpy.exp(onnxruntime.InferenceSession(exported).run(None, {"input": pixels})[0])
    expected = [json.loads(line)["probabilities"] for line in lines]
    numpy.testing.assert_allclose(powers / powers.sum(1, keepdims=True), expected, atol=1e-4)


def test_the_new_op_passes_its_gradient_check():
    assert "finite differences on the CPU" in output(EXAMPLES / "new_op")


def test_the_new_op_passes_it_with_its_own_cuda_kernel():
    assert "finite differences on gpusim" in output(*gpusim(1), EXAMPLES / "new_op")


@pytest.mark.parametrize("ranks", [1, 4])
def test_the_ring_leaves_every_rank_with_the_sums(ranks):
    *turns, last = output(*mpirun(ranks), EXAMPLES / "ring").splitlines()
    assert [turn.count("*") for turn in turns] == [ranks] * 2 * (ranks - 1)
    sums = [sum(10 * (part + 1) + rank for rank in range(ranks)) for part in range(ranks)]
    assert [int(number) for number in re.findall(r"\d+", last)] == sums * ranks


def test_the_first_kernel_adds_and_names_a_refused_launch():
    assert output(*gpusim(1), EXAMPLES / "first_kernel", 96) == "2, 4, ... 200000\n"
    assert "the launch failed" in run([*gpusim(1), EXAMPLES / "first_kernel", 2048], None).stderr


@pytest.mark.parametrize("way", ["interleaved", "strided", "halves", "shuffles", "atomic"])
def test_only_the_atomic_sum_depends_on_the_order_of_the_blocks(way):
    sums = [
        float(line) for line in output(*gpusim(1)[:-1], "--shuffle-blocks", "--", EXAMPLES / "sums", way, 6).split()
    ]
    assert sums == pytest.approx([sum(1 + math.sin(i) for i in range(16384))] * 6, rel=1e-4)
    assert (len(set(sums)) > 1) == (way == "atomic")


def test_a_scan_keeps_the_order_that_atomics_lose():
    lists = output(*gpusim(1)[:-1], "--shuffle-blocks", "--", EXAMPLES / "scan").splitlines()
    by_atomics, by_scan = ([int(word) for word in line.split()[1:]] for line in lists)
    assert by_scan == sorted(by_atomics) == list(range(0, 256, 25))
    assert by_atomics != by_scan
