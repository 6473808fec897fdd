"""One short training run, carried out by Ringlet and by PyTorch from the same weights and batches."""

import functools
import json
import math
import struct
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

import mnist
import twins

CLASSES = 10
OPTIMIZERS = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}


@functools.cache
def digits():
    return mnist.load("train")


def write_idx(folder, split, pixels, labels):
    for name, tensor in {"images-idx3": pixels.squeeze(1), "labels-idx1": labels}.items():
        header = struct.pack(f">HBB{tensor.dim()}I", 0, 0x08, tensor.dim(), *tensor.shape)  # 0x08: unsigned bytes.
        (folder / f"{split}-{name}-ubyte").write_bytes(header + tensor.byte().numpy().tobytes())


@dataclass(frozen=True)
class Recipe:
    """Fields are named as the flags are. None leaves a flag out, so that both sides take their defaults."""

    optimizer: str
    lr: float | None = None
    momentum: float | None = None
    weight_decay: float | None = None
    clip_norm: float | None = None
    schedule: str | None = None
    warmup_steps: int | None = None

    def flags(self):
        return [f"--{name.replace('_', '-')}={value}" for name, value in vars(self).items() if value is not None]

    def torch_optimizer(self, parameters):
        given = {"lr": self.lr, "momentum": self.momentum, "weight_decay": self.weight_decay}
        settings = {name: value for name, value in given.items() if value is not None}
        return OPTIMIZERS[self.optimizer](parameters, **settings)

    def rate_factor(self, step, total):
        """For steps counted from 1."""
        warmup = self.warmup_steps or 0
        if step <= warmup:
            return step / warmup
        return (1 + math.cos(math.pi * (step - 1 - warmup) / (total - warmup))) / 2 if self.schedule == "cosine" else 1


@dataclass
class Outcome:
    losses: list
    weights: dict
    test_score: dict | None = None


class Experiment:
    """The seed chooses the starting weights and the training rows."""

    def __init__(self, model, *, side=28, batch_size=16, steps=3, seed=0):
        self.model, self.side, self.batch_size, self.steps = model, side, batch_size, steps
        torch.manual_seed(seed)
        self.network = twins.make_twin(model, channels=1, side=side, classes=CLASSES)
        if model == "softmax":
            self.network.fc.reset_parameters()  # From zero, a run that ignored --init would pass.
        for layer in self.network.modules():
            if isinstance(layer, torch.nn.Dropout):
                layer.p = 0
        self.start = {name: tensor.clone() for name, tensor in self.network.state_dict().items()}

        pixels, labels = digits()
        rows = torch.randperm(len(labels))[: max(steps * batch_size, 200)]  # Enough that every class is there.
        self.pixels, self.labels = pixels[rows], labels[rows]

    def in_ringlet(self, program, recipe, test_set=None):
        with tempfile.TemporaryDirectory() as name:  # Not pytest's tmp_path, which would keep gigabytes of AlexNets.
            data, init, out = Path(name) / "data", Path(name) / "init.safetensors", Path(name) / "run"
            data.mkdir()
            write_idx(data, "train", self.pixels, self.labels)
            write_idx(data, "t10k", *(test_set or (self.pixels, self.labels)))
            save_file(self.start, init)
            command = [program, "train", f"--model={self.model}", f"--data={data}", f"--init={init}", f"--out={out}"]
            command += [f"--image-size={self.side}", f"--batch-size={self.batch_size}", f"--max-steps={self.steps}"]
            command += ["--device=cpu", "--no-shuffle", "--dropout=0", "--log-every=1", *recipe.flags()]
            command += [] if test_set else ["--no-eval"]
            done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
            assert done.returncode == 0, done.stdout + done.stderr

            lines = [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]
            return Outcome(
                losses=[line["loss"] for line in lines if line["split"] == "train"],
                weights=load_file(out / "model.safetensors"),
                test_score=json.loads((out / "summary.json").read_text()).get("test"),
            )

    def in_pytorch(self, recipe, memory_format=torch.contiguous_format):
        self.network.to(memory_format=memory_format)
        self.network.load_state_dict(self.start)
        optimizer = recipe.torch_optimizer(self.network.parameters())
        losses = []
        for step in range(1, self.steps + 1):
            rows = slice((step - 1) * self.batch_size, step * self.batch_size)
            logits = self.network(twins.prepare(self.pixels[rows], self.side))
            loss = torch.nn.functional.cross_entropy(logits, self.labels[rows])
            optimizer.zero_grad()
            loss.backward()
            if recipe.clip_norm:
                torch.nn.utils.clip_grad_norm_(self.network.parameters(), recipe.clip_norm)
            optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * recipe.rate_factor(step, self.steps)
            optimizer.step()
            losses.append(loss.item())
        return Outcome(losses, {name: tensor.clone() for name, tensor in self.network.state_dict().items()})

    def logits(self, weights, pixels):
        self.network.load_state_dict(weights, strict=True)
        with torch.no_grad():
            return self.network(twins.prepare(pixels, self.side))

    def compare(self, program, recipe):
        return self.errors(self.in_ringlet(program, recipe), self.in_pytorch(recipe))

    def errors(self, ours, theirs):
        """The largest difference in a loss, and for each tensor the relative L2 difference in how it changed."""
        assert len(ours.losses) == self.steps
        assert ours.weights.keys() == theirs.weights.keys()
        loss_error = (torch.tensor(ours.losses).double() - torch.tensor(theirs.losses)).abs().max().item()
        change_errors = {
            name: ((ours.weights[name] - tensor).norm() / (tensor - self.start[name]).norm()).item()
            for name, tensor in theirs.weights.items()
        }
        return loss_error, change_errors
