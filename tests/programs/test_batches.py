"""Accumulation, crops and flips change how a batch is computed, and the number of ranks changes nothing."""

import pytest
from jobs import SGD, assert_same_losses

SMALL = ("--image-size", 12, "--batch-size", 32, "--max-steps", 6, "--threads", 1, "--checkpoint-every", 0, *SGD)


def test_accumulating_gives_the_same_steps_in_less_memory(train):
    whole = train(*SMALL, "--clip-norm", 0.5)
    parts = train(*SMALL, "--clip-norm", 0.5, "--accumulate", 5)
    for job in (parts, train(*SMALL, "--clip-norm", 0.5, "--accumulate", 3, "--check-sync", ranks=3)):
        assert_same_losses(job, whole)
        for name in ("count", "gradient_norm"):
            assert [line[name] for line in job.metrics()] == pytest.approx(
                [line[name] for line in whole.metrics()], rel=1e-3
            )
        assert job.summary["test"] == pytest.approx(whole.summary["test"], abs=1e-4)
    assert parts.summary["tensor_memory_bytes"] < whole.summary["tensor_memory_bytes"]


def test_crops_and_flips_follow_the_place_in_the_batch_and_leave_evaluation_alone(train):
    flags = (*SMALL, "--model", "softmax", "--lr", 0.5)
    random = ("--random-crop", 0.7, "--random-flip")
    one = train(*flags, *random)
    assert_same_losses(train(*flags, *random, "--accumulate", 2, ranks=3), one)
    assert one.losses != pytest.approx(train(*flags).losses, abs=1e-2)

    frozen = (*flags, "--lr", 0, "--init", one.out / "model.safetensors")
    assert train(*frozen).summary["test"] == one.summary["test"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--random-crop", 0), ["--random-crop", "above 0"]),
        (("--time-limit", "soon"), ["--time-limit"]),
        (("--time-limit", 0), ["--time-limit"]),
        (("--target", "price"), ["--target", "takes images"]),
        (("--model", "mlp", "--random-flip"), ["--random-flip", "takes tables"]),
        (("--hidden", "64,0"), ["--hidden", '"0"']),
    ],
)
def test_a_flag_that_does_not_fit_is_refused(train, flags, words):
    train(*flags).assert_refused(*words)
