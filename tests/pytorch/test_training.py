"""Training steps against PyTorch's. Run with -rP to see the errors that were measured."""

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("torchvision")
pytest.importorskip("safetensors")

from experiment import Experiment, Recipe  # noqa: E402

LOSS_TOLERANCE = 1e-4
CHANGE_TOLERANCE = 0.01
SGD = Recipe("sgd", lr=0.01, momentum=0.9)
ADAM = Recipe("adam", lr=1e-4)
SEEDS = range(5)


def networks(*marks_of_full_alexnet):
    return pytest.mark.parametrize(
        ("model", "side", "batch_size"),
        [
            ("softmax", 28, 64),
            ("cnn", 28, 64),
            ("alexnet", 95, 8),  # Leaves 2 x 2 pixels, so the order of flattening matters.
            ("flowers", 50, 8),
            pytest.param("alexnet", 224, 32, marks=[pytest.mark.slow, *marks_of_full_alexnet]),
            pytest.param("flowers", 224, 32, marks=pytest.mark.slow),
        ],
    )


def assert_within(tolerance, errors):
    worst = max(errors, key=errors.get)
    print(f"largest error: {errors[worst]:.2g}, in {worst}")
    assert {name: error for name, error in errors.items() if not error <= tolerance} == {}


def assert_matches(program, experiment, recipe, change_tolerance=CHANGE_TOLERANCE):
    loss_error, change_errors = experiment.compare(program, recipe)
    assert_within(LOSS_TOLERANCE, {"loss": loss_error})
    assert_within(change_tolerance, change_errors)


def assert_losses_match(runs):
    assert_within(LOSS_TOLERANCE, {f"the loss of seed {seed}": error for seed, (error, _) in enumerate(runs)})


def median_change_errors(runs):
    return {name: torch.tensor([errors[name] for _, errors in runs]).median().item() for name in runs[0][1]}


@networks()
def test_three_steps_of_sgd_match(program, model, side, batch_size):
    assert_matches(program, Experiment(model, side=side, batch_size=batch_size), SGD)


@networks(pytest.mark.xfail(reason="PyTorch differs from itself by several percent here; see the next test"))
def test_three_steps_of_adam_match_in_the_median_of_five_seeds(program, model, side, batch_size):
    # Adam takes a full step for the smallest gradient, so one ReLU that rounds the other way can spoil a seed's change.
    runs = [Experiment(model, side=side, batch_size=batch_size, seed=seed).compare(program, ADAM) for seed in SEEDS]
    assert_losses_match(runs)
    assert_within(CHANGE_TOLERANCE, median_change_errors(runs))


@pytest.mark.slow
def test_full_alexnet_under_adam_is_about_as_close_to_pytorch_as_pytorch_is_to_itself(program):
    runs, controls = [], []
    for seed in SEEDS:
        experiment = Experiment("alexnet", side=224, batch_size=32, seed=seed)
        theirs = experiment.in_pytorch(ADAM)
        runs.append(experiment.errors(experiment.in_ringlet(program, ADAM), theirs))
        controls.append(experiment.errors(experiment.in_pytorch(ADAM, torch.channels_last), theirs))
    assert_losses_match(runs)
    drift = max(median_change_errors(controls).values())
    print(f"PyTorch in another layout: {drift:.2g}")
    assert_within(max(CHANGE_TOLERANCE, 2 * drift), median_change_errors(runs))


# `softmax` has no ReLU to flip, so it can take many large steps, in which every setting shows.
@pytest.mark.parametrize(
    "recipe",
    [
        Recipe("sgd"),
        Recipe("adam"),
        Recipe("adamw", lr=0.03),
        Recipe("sgd", lr=0.1, momentum=0.9, weight_decay=0.1),
        Recipe("adam", lr=0.003, weight_decay=0.1),
        Recipe("adamw", lr=0.003, weight_decay=2),
        Recipe("sgd", lr=0.1, momentum=0.9, weight_decay=0.1, clip_norm=0.5),
        Recipe("sgd", lr=0.1, clip_norm=100),
        Recipe("adam", lr=0.003, clip_norm=0.5),
        Recipe("sgd", lr=0.1, warmup_steps=4),
        Recipe("sgd", lr=0.1, momentum=0.9, schedule="cosine", warmup_steps=0),
        Recipe("adamw", lr=0.003, weight_decay=2, schedule="cosine", warmup_steps=3),
    ],
    ids=lambda recipe: " ".join(recipe.flags()),
)
def test_optimizer_settings_follow_torch_optim(program, recipe):
    assert_matches(program, Experiment("softmax", steps=10), recipe, change_tolerance=1e-4)


def test_clipping_uses_the_norm_of_all_layers_together(program):
    assert_matches(program, Experiment("cnn"), Recipe("sgd", lr=0.1, momentum=0.9, clip_norm=0.1))


@pytest.mark.parametrize("side", [5, 14, 19, 27, 29, 56, 75])
def test_resizing_follows_interpolate(program, side):
    # A dense layer's gradient is a weighted sum of the resized images, so it shows every pixel.
    loss_error, change_errors = Experiment("softmax", side=side, steps=1).compare(program, Recipe("sgd", lr=1))
    assert_within(1e-5, {"loss": loss_error, **change_errors})
