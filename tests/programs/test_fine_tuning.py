"""Batch norm in whole runs, --init with other classes, --freeze, --normalize, and what recipes bring."""

import json

import pytest
from jobs import SGD, assert_same_losses, gpusim
from saved import digit, fractions, predictions, serving, split_model

SMALL = ("--model", "resnet9", "--image-size", 8, "--batch-size", 8, "--no-eval", "--checkpoint-every", 0)
CNN = ("--image-size", 8, "--batch-size", 8, "--max-steps", 2, "--no-eval")


def tensors(job):
    assert job.status == 0, job.stderr
    header, body = split_model(job.out / "model.safetensors")
    return {name: body[slice(*entry["data_offsets"])] for name, entry in header.items() if name != "__metadata__"}


def unchanged(before, after):
    return {name for name, values in tensors(before).items() if tensors(after)[name] == values}


def test_a_resnet_resumes_to_the_same_bits_with_its_recipes_augmentation(train, tmp_path):
    flags = (*SMALL, "--schedule", "constant", "--warmup-steps", 0, "--checkpoint-every", 2)
    whole = train(*flags, "--max-steps", 4, ranks=2)
    assert "label smoothing 0.1, flips, shifts of up to 4" in whole.stdout
    for steps in (2, 4):
        job = train(*flags, "--max-steps", steps, "--out", tmp_path / "parts", ranks=2)
    assert "Resuming after step 2" in job.stdout
    assert (tmp_path / "parts/model.safetensors").read_bytes() == whole.model


@pytest.mark.parametrize(("precision", "arch", "gpus"), [("fp32", "sm_80", 2), ("bf16", "sm_90a", 1)])
@pytest.mark.slow
def test_a_resnet_step_is_one_graph_and_follows_the_cpu(train, precision, arch, gpus):
    flags = (*SMALL, "--image-size", 16, "--max-steps", 3, "--lr", 1e-4, "--normalize", "imagenet", "--timeout", 0)
    job = train(*flags, "--device", "cuda", "--precision", precision, ranks=gpus, under=gpusim(gpus, arch))
    assert job.summary["graph"]
    assert job.losses == pytest.approx(train(*flags).losses, abs=1e-4 if precision == "fp32" else 0.02)


def test_augmented_images_stay_on_the_gpu_and_are_the_cpus(train, tmp_path):
    flags = ("--model", "softmax", *SGD, "--lr", 0.3, "--batch-size", 7, "--max-steps", 4, "--no-eval")
    flags += ("--random-crop", 0.7, "--random-flip", "--random-shift", 3, "--normalize", "0.1,0.9")
    job = train(*flags, "--device", "cuda", "--precision", "fp32", ranks=2, under=gpusim(2))
    assert job.summary["graph"]
    assert_same_losses(job, train(*flags))


def test_accumulating_is_refused_unless_every_batch_norm_is_frozen(train):
    flags = (*SMALL, "--max-steps", 2, "--lr", 0.01)
    train(*flags, "--accumulate", 2).assert_refused("--accumulate", "bn1", "whole batch")
    flags += ("--freeze", "bn,block")
    assert_same_losses(train(*flags, "--accumulate", 2), train(*flags))


def test_freezing_keeps_weights_and_statistics_and_takes_the_start_of_a_name(train):
    first = train(*SMALL, "--max-steps", 1)
    job = train(*SMALL, "--max-steps", 2, "--init", first.out, "--freeze", "conv1,bn1,block2.bn")
    kept = {name.rpartition(".")[0] for name in unchanged(first, job)}
    assert kept == {"conv1", "bn1", "block2.bn1", "block2.bn2"}
    assert "1,216 frozen" in job.stdout
    train(*SMALL, "--freeze", "layer1").assert_refused("--freeze", "layer1", "conv1, bn1")
    train("--model", "alexnet", "--freeze", "features.1").assert_refused("features.1")
    train(*CNN, "--freeze", "conv,fc").assert_refused("no parameters to train")


def test_a_head_for_other_classes_starts_afresh_and_any_other_misfit_is_refused(train):
    first = train(*CNN)
    job = train(*CNN, "--init", first.out, "--classes", 12, "--lr", 0)
    assert "the head starts afresh (fc2.weight, fc2.bias): the file's is for 10 other classes" in job.stdout
    assert set(tensors(first)) - unchanged(first, job) == {"fc2.weight", "fc2.bias"}
    train(*CNN, "--init", first.out, "--classes", 12, "--image-size", 12).assert_refused("fc1.weight", "shape")
    train(*CNN, "--init", first.out, "--classes", 12, "--freeze", "fc2").assert_refused("fc2.weight", "other classes")


def test_init_brings_a_gentler_recipe_and_its_own_normalisation(train):
    first = train(*CNN, "--normalize", "0.1,0.3")
    job = train(*CNN, "--init", first.out)
    assert (first.summary["settings"]["lr"], job.summary["settings"]["lr"]) == (0.003, 0.001)
    metadata = split_model(job.out / "model.safetensors")[0]["__metadata__"]
    assert json.loads(metadata["normalization"]) == {"mean": [pytest.approx(0.1)], "deviation": [pytest.approx(0.3)]}
    assert metadata["ringlet_format_version"] == "2"
    train(*CNN, "--out", first.out).assert_refused("--normalize")


def test_init_takes_a_file_whose_metadata_is_null(train, tmp_path):
    first = train(*CNN)
    header, body = split_model(first.out / "model.safetensors")
    text = json.dumps(header | {"__metadata__": None}).encode()
    (tmp_path / "null.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + body)
    assert tensors(train(*CNN, "--init", tmp_path / "null.safetensors", "--lr", 0)) == tensors(first)


def test_a_normalising_model_still_takes_pixels_from_0_to_1(train, data):
    job = train("--model", "softmax", "--max-steps", 3, "--normalize", "imagenet")
    expected = predictions(job.out, data / "train-images-idx3-ubyte")[0]["probabilities"]
    with serving(job.out) as server:
        assert server.predict([fractions(digit(0))])[0]["probabilities"] == pytest.approx(expected, abs=1e-6)


def test_a_recipe_spares_norms_and_biases_from_decay_and_a_named_optimizer_does_not(train):
    step = (*SMALL, "--max-steps", 1, "--no-augment")
    light, heavy = (train(*step, "--weight-decay", decay) for decay in (0, 0.5))
    assert {name for name in tensors(light) if "bn" in name or name == "fc.bias"} == unchanged(light, heavy)
    light, heavy = (train(*SMALL, "--max-steps", 1, *SGD, "--weight-decay", decay) for decay in (0, 0.5))
    assert "bn1.weight" not in unchanged(light, heavy)
    assert "flips" not in light.stdout


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--normalize", "0.5"), "MEAN,DEVIATION"),
        (("--normalize", "0.5,0"), "MEAN,DEVIATION"),
        (("--normalize", "128,64"), "from 0 to 1"),
        (("--normalize", "nan,1"), "MEAN,DEVIATION"),
        (("--nesterov",), "--momentum"),
        (("--no-augment",), "no effect"),
        (("--random-shift", 28), "28x28"),
        (("--patience", 2), "--val-split"),
    ],
)
def test_bad_or_idle_flags_are_refused(train, flags, words):
    train(*flags).assert_refused(flags[0], words)
