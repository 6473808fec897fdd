"""The ResNets against torchvision's: training on any number of ranks, and published weights."""

import json
import os
import subprocess

import pytest

torch = pytest.importorskip("torch")
torchvision = pytest.importorskip("torchvision")
pytest.importorskip("safetensors")

from safetensors.torch import load_file, save_file  # noqa: E402

import twins  # noqa: E402
from experiment import digits, write_idx  # noqa: E402

MPI = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", "OMPI_MCA_pml": "ob1"}
ROWS, BATCH, RATE = 37, 16, 1e-3  # On 8 ranks, the last batch leaves one rank half full and five empty.


def ringlet(program, *arguments, ranks=1):
    launcher = ["mpirun", "--oversubscribe", "--bind-to", "none", "-np", ranks] if ranks > 1 else []
    command = list(map(str, [*launcher, program, *arguments]))
    done = subprocess.run(command, env=os.environ | MPI, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def train(program, folder, *flags, ranks=1):
    out = folder / "run"
    common = ("--device=cpu", f"--data={folder}", f"--out={out}", "--val-split=0", "--checkpoint-every=0")
    return out, ringlet(program, "train", *common, "--log-every=1", *flags, ranks=ranks)


def three_steps(network, pixels, labels, side):
    optimizer = torch.optim.SGD(network.parameters(), RATE, momentum=0.9, weight_decay=0.01, nesterov=True)
    losses = []
    for images, answers in zip(pixels.split(BATCH), labels.split(BATCH), strict=True):
        loss = torch.nn.functional.cross_entropy(network(twins.prepare(images, side)), answers, label_smoothing=0.1)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


@pytest.mark.parametrize(
    ("model", "side", "ranks"), [("resnet18", 64, 1), ("resnet18", 64, 3), ("resnet18", 64, 8), ("resnet9", 16, 2)]
)
def test_three_steps_match_one_process_of_pytorch(program, tmp_path, model, side, ranks):
    """The blocks start near the identity. Else one ReLU that rounds the other way moves the third loss by up to 1e-3,
    between PyTorch's own f32 and f64 too."""
    torch.manual_seed(0)
    network = twins.make_twin(model, 1, side, 10)
    for name, parameter in network.named_parameters():
        if name.endswith(".bn2.weight"):
            parameter.data.fill_(0.1)
    save_file(network.state_dict(), tmp_path / "init.safetensors")
    start = load_file(tmp_path / "init.safetensors")
    pixels, labels = (tensor[:ROWS] for tensor in digits())
    write_idx(tmp_path, "train", pixels, labels)
    flags = [f"--model={model}", f"--init={tmp_path}/init.safetensors", f"--image-size={side}", "--no-shuffle"]
    flags += ["--optimizer=sgd", f"--lr={RATE}", "--momentum=0.9", "--weight-decay=0.01", "--nesterov"]
    out, _ = train(
        program, tmp_path, *flags, "--label-smoothing=0.1", f"--batch-size={BATCH}", "--epochs=1", ranks=ranks
    )

    losses = [json.loads(line)["loss"] for line in (out / "metrics.jsonl").read_text().splitlines()]
    assert losses == pytest.approx(three_steps(network, pixels, labels, side), abs=1e-4)
    ours, theirs = load_file(out / "model.safetensors"), network.state_dict()
    for name, tensor in ours.items():
        if "running" in name:
            assert (tensor - theirs[name]).abs().max() <= 1e-4, name
        else:
            assert (tensor - theirs[name]).norm() <= 0.03 * (theirs[name] - start[name]).norm(), name
    twins.make_twin(model, 1, side, 10).load_state_dict(ours, strict=True)


def published(model):
    hub = pytest.importorskip("huggingface_hub")
    try:
        return hub.hf_hub_download(f"timm/{model}.a1_in1k", "model.safetensors")
    except OSError as problem:
        pytest.skip(f"cannot download the weights: {problem}")


def write_pictures(folder, count, side):
    """Smooth random colours, in MNIST's format. Returns them as PyTorch has its images."""
    torch.manual_seed(0)
    pixels = (255 * twins.prepare(torch.randint(256, (count, 3, 9, 9)), side)).byte()
    last = pixels.permute(0, 2, 3, 1).contiguous()
    write_idx(folder, "train", last, torch.arange(count) % 2)
    return pixels


@pytest.mark.parametrize("model", ["resnet18", "resnet50"])
def test_published_weights_give_pytorchs_logits_also_through_onnx(program, tmp_path, model):
    weights = published(model)
    images = write_pictures(tmp_path, 4, 224).float() / 255
    flags = (f"--model={model}", f"--init={weights}", "--classes=1000", "--freeze=conv1,bn1,layer", "--lr=0")
    out, banner = train(program, tmp_path, *flags, "--max-steps=1")
    assert "afresh" not in banner
    torchvision.models.get_model(model).load_state_dict(load_file(out / "model.safetensors"), strict=True)

    network = twins.resnet(model, 1000).eval()
    network.load_state_dict(load_file(weights))
    with torch.no_grad():
        expected = network(images)
    tolerance = 1e-4 * (expected.max() - expected.min())

    lines = ringlet(program, "predict", out, tmp_path / "train-images-idx3-ubyte", "--format=jsonl", "--device=cpu")
    ours = torch.tensor([json.loads(line)["probabilities"] for line in lines.splitlines()]).log()
    print(f"of the range: {(ours - expected.log_softmax(1)).abs().max() / tolerance * 1e-4:.2g}")
    assert (ours - expected.log_softmax(1)).abs().max() <= tolerance

    runtime = pytest.importorskip("onnxruntime")
    ringlet(program, "export", out, "--onnx", tmp_path / "model.onnx")
    [logits] = runtime.InferenceSession(tmp_path / "model.onnx").run(None, {"input": images.numpy()})
    print(f"through ONNX: {(torch.tensor(logits) - expected).abs().max() / tolerance * 1e-4:.2g}")
    assert (torch.tensor(logits) - expected).abs().max() <= tolerance


@pytest.mark.parametrize("model", ["alexnet", "resnet18"])
def test_grey_data_takes_colour_weights_with_imagenets_normalisation_and_a_new_head(program, tmp_path, model):
    torch.manual_seed(0)
    network = torchvision.models.get_model(model).eval()
    save_file(network.state_dict(), tmp_path / "init.safetensors")
    pixels, labels = (tensor[:20] for tensor in digits())
    write_idx(tmp_path, "train", pixels, labels)
    flags = (f"--model={model}", f"--init={tmp_path}/init.safetensors", "--image-size=64", "--classes=10")
    out, banner = train(program, tmp_path, *flags, "--max-steps=1", "--batch-size=4")
    assert "the head starts afresh" in banner

    ours = load_file(out / "model.safetensors")
    first = next(iter(network.state_dict()))
    assert 0 < (ours[first] - network.state_dict()[first]).abs().max() < 4e-3  # One step of the recipe.
    network = torchvision.models.get_model(model, num_classes=10).eval()
    network.load_state_dict(ours, strict=True)
    images = torchvision.transforms.Normalize(*twins.IMAGENET)(twins.prepare(pixels, 64).expand(-1, 3, -1, -1))
    lines = ringlet(program, "predict", out, tmp_path / "train-images-idx3-ubyte", "--format=jsonl", "--device=cpu")
    shares = torch.tensor([json.loads(line)["probabilities"] for line in lines.splitlines()])
    assert (shares - network(images).softmax(1)).abs().max() <= 1e-5
