"""PyTorch loads model.safetensors and predicts as Ringlet does."""

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("torchvision")
pytest.importorskip("safetensors")

import mnist  # noqa: E402
from experiment import Experiment, Recipe  # noqa: E402

TEST_IMAGES = 50


def spread_predictions(experiment, pixels):
    """Changes the starting weights so that classes differ between images; an untrained deep network names just one."""
    *_, weight, bias = experiment.start.values()
    for tensor in experiment.start.values():
        if tensor.dim() > 1:
            torch.nn.init.kaiming_uniform_(tensor)
    weight /= experiment.logits(experiment.start, pixels).std(dim=0).mean()
    bias -= experiment.logits(experiment.start, pixels).mean(dim=0)


@pytest.mark.parametrize(
    ("model", "side"),
    [
        ("softmax", 28),
        ("cnn", 28),
        ("alexnet", 95),
        ("flowers", 50),
        pytest.param("alexnet", 224, marks=pytest.mark.slow),
        pytest.param("flowers", 224, marks=pytest.mark.slow),
    ],
)
def test_pytorch_loads_the_model_strictly_and_makes_the_same_predictions(program, model, side):
    experiment = Experiment(model, side=side, batch_size=8)
    recipe = Recipe("sgd", lr=1e-5)
    pixels = mnist.load("t10k")[0][:TEST_IMAGES]
    spread_predictions(experiment, pixels)

    # With PyTorch's predictions as the labels, an accuracy of 1 says that every prediction is the same.
    saved = experiment.in_ringlet(program, recipe).weights
    logits = experiment.logits(saved, pixels)
    predictions = logits.argmax(dim=1)
    assert len(predictions.unique()) >= 5
    again = experiment.in_ringlet(program, recipe, test_set=(pixels, predictions))
    assert all(torch.equal(again.weights[name], tensor) for name, tensor in saved.items())

    loss_error = abs(again.test_score["loss"] - torch.nn.functional.cross_entropy(logits, predictions).item())
    print(f"loss: {loss_error:.2g}, classes predicted: {len(predictions.unique())}")
    assert again.test_score["count"] == TEST_IMAGES
    assert again.test_score["accuracy"] == 1
    assert loss_error <= 1e-4
