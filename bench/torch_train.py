"""The PyTorch side of train_step.py. It warms up and prints a line. Then it reads numbers of steps, one a line, trains
for that many, and prints its speed and memory as summary.json names them.
"""

import argparse
import json
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch

import mnist
import twins
from common import TORCH_MODES, UNTIMED_STEPS

RECORDING_STEPS = 7  # Further untimed ones, for torch.compile to record its CUDA graphs.


def as_one_graph(step: Callable[[], torch.Tensor]) -> Callable[[], torch.Tensor]:
    """The first steps compile, choose kernels and make the optimizer's state, none of which a capture allows."""
    stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(UNTIMED_STEPS):
            step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        loss = step()

    def replay() -> torch.Tensor:
        graph.replay()
        return loss

    return replay


def make_trainer(args: argparse.Namespace) -> Callable[[int], float]:
    """Returns a function that trains for so many steps and returns the samples a second.

    Channels-last, with fused Adam; every step draws, gathers and resizes its batch.
    """
    mode = TORCH_MODES[args.mode]
    device = torch.device(args.device)
    pixels, labels = (tensor.to(device) for tensor in mnist.load("train", args.data))
    side = twins.IMAGE_SIZES[args.model] or pixels.shape[-1]
    network = twins.make_twin(args.model, pixels.shape[1], side, classes=int(labels.max()) + 1).to(device)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.Adam(network.parameters(), lr=args.lr, fused=True, capturable=mode.one_graph)

    def batch_loss(batch: torch.Tensor, answers: torch.Tensor) -> torch.Tensor:
        images = twins.prepare(batch, side).to(memory_format=torch.channels_last)
        with torch.autocast(device.type, torch.bfloat16, enabled=args.precision == "bf16", cache_enabled=False):
            return torch.nn.functional.cross_entropy(network(images), answers)

    def loss_of(rows: torch.Tensor) -> torch.Tensor:
        return batch_loss(pixels[rows], labels[rows])

    # The compiler's own graphs copy their inputs in every step, so they must not have the whole data set as one.
    if mode.compiler and mode.one_graph:
        loss_of = torch.compile(loss_of, mode=mode.compiler, fullgraph=True)
    elif mode.compiler:
        batch_loss = torch.compile(batch_loss, mode=mode.compiler, fullgraph=True)

    def step() -> torch.Tensor:
        if args.mode == "compiled":
            torch.compiler.cudagraph_mark_step_begin()  # type: ignore[no-untyped-call]
        loss = loss_of(torch.randint(len(labels), (args.batch_size,), device=device))
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        optimizer.zero_grad()  # Drops the gradients, so that the next backward writes them and need not add.
        return loss.detach()

    take_step = as_one_graph(step) if mode.one_graph else step

    def now() -> float:
        if device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    def train(steps: int) -> float:
        start = now()
        for _ in range(steps):
            loss = take_step()
        seconds = now() - start
        if not loss.isfinite():
            raise SystemExit(f"PyTorch's loss became {loss.item()}")
        return float(steps * args.batch_size / seconds)

    return train


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, choices=list(twins.IMAGE_SIZES))
    parser.add_argument("--batch-size", required=True, type=int)
    parser.add_argument("--data", required=True, type=Path)
    parser.add_argument("--lr", required=True, type=float)
    parser.add_argument("--device", required=True, choices=["cpu", "cuda"])
    parser.add_argument("--threads", required=True, type=int)
    parser.add_argument("--precision", required=True, choices=["fp32", "tf32", "bf16"])
    parser.add_argument("--mode", required=True, choices=list(TORCH_MODES))
    args = parser.parse_args()

    torch.manual_seed(0)
    torch.set_num_threads(args.threads)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = args.precision == "tf32"
    train = make_trainer(args)
    train(UNTIMED_STEPS + (RECORDING_STEPS if args.mode == "compiled" and args.device == "cuda" else 0))
    print(json.dumps({"version": torch.__version__}), flush=True)
    for steps in sys.stdin:
        summary = {
            "samples_per_second": train(int(steps)),
            "peak_memory_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
        }
        if args.device == "cuda":
            summary["tensor_memory_bytes"] = torch.cuda.max_memory_reserved()
        print(json.dumps(summary), flush=True)


if __name__ == "__main__":
    main()
