"""The number of ranks does not change the experiment. Dropout and shuffling are on throughout."""

import pytest
from jobs import ADAM, ROOT, SGD, assert_same_losses, write_digits


@pytest.mark.parametrize(("recipe", "steps"), [(SGD, 10), (ADAM, 3)])
def test_losses_and_scores_agree_on_any_number_of_ranks(train, recipe, steps):
    flags = (*recipe, "--max-steps", steps, "--batch-size", 48)
    alone = train(*flags)
    assert [line["count"] for line in alone.metrics()[:3]] == [48, 48, 4]
    for ranks in (3, 7, 8):
        job = train(*flags, ranks=ranks)
        assert_same_losses(job, alone)
        assert job.summary["ranks"] == ranks
        assert job.summary["test"] == pytest.approx(alone.summary["test"], abs=1e-4)
        assert job.summary["test"]["count"] == 30


def test_ranks_that_get_no_sample_change_nothing(train, tmp_path):
    flags = (*SGD, "--max-steps", 5, "--data", write_digits(tmp_path / "few", train=5, test=3))
    job = train(*flags, ranks=8)
    assert_same_losses(job, train(*flags))
    assert job.summary["test"]["count"] == 3


@pytest.mark.parametrize("model", [("cnn",), ("softmax", "--image-size", 8, "--lr", 0.1)])
def test_native_collectives_and_clipping_agree_with_one_rank(train, model):
    flags = (*SGD, "--max-steps", 10, "--batch-size", 20, "--clip-norm", 0.2, "--model", *model)
    alone = train(*flags)
    assert alone.losses != pytest.approx(train(*flags, "--clip-norm", 0).losses, abs=1e-3)
    for collective in ("ring", "native"):
        assert_same_losses(train(*flags, "--collective", collective, ranks=3), alone)


def test_the_same_command_gives_the_same_bits_and_another_seed_does_not(train):
    first, second, other = (train("--max-steps", 4, "--batch-size", 30, "--seed", seed, ranks=3) for seed in (1, 1, 2))
    assert first.metrics() == second.metrics()
    assert first.model == second.model
    assert first.model != other.model


def test_threads_do_not_change_the_bits(train):
    assert train("--max-steps", 3, "--threads", 1).model == train("--max-steps", 3, "--threads", 3).model


@pytest.mark.parametrize("model", ["softmax", "cnn"])
def test_eight_ranks_hold_an_eighth_of_the_optimizer_state_each(train, model):
    one, eight = (train("--model", model, "--max-steps", 1, "--no-eval", ranks=ranks).summary for ranks in (1, 8))
    assert one["optimizer_state_bytes"] >= 8 * one["parameters"]
    assert eight["optimizer_state_bytes"] == pytest.approx(one["optimizer_state_bytes"] / 8, rel=0.02)


def test_batch_per_rank_is_multiplied_by_the_ranks(train):
    job = train("--model", "softmax", "--batch-per-rank", 5, "--max-steps", 1, ranks=3)
    assert job.metrics()[0]["count"] == 15
    assert "15 global, 5 per rank" in job.stdout


@pytest.mark.slow
def test_the_default_recipe_reaches_99_percent_on_eight_ranks(train):
    score = train("--data", ROOT / "data" / "mnist", ranks=8, timeout=2000).summary["test"]
    assert score["count"] == 10000
    assert score["accuracy"] >= 0.99


@pytest.mark.slow
def test_32_ranks_agree_with_one(train):
    flags = (*SGD, "--max-steps", 4, "--batch-size", 48)
    job = train(*flags, ranks=32)
    assert_same_losses(job, train(*flags))
    assert job.summary["ranks"] == 32
