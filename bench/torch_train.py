"""The PyTorch side of train_step.py: trains on MNIST, then prints its speed and memory as summary.json names them."""

import argparse
import json
import resource
import time

import torch

import mnist
import twins

WARM_UP_STEPS = 3  # As Ringlet leaves out.


def train(model: str, batch_size: int, steps: int, learning_rate: float, device: torch.device) -> float:
    """Returns samples a second. Eager and channels-last, with fused Adam; every step gathers and resizes its batch."""
    pixels, labels = mnist.load("train")
    side = twins.IMAGE_SIZES[model] or pixels.shape[-1]
    network = twins.make_twin(model, channels=1, side=side, classes=10).to(device)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.Adam(network.parameters(), lr=learning_rate, fused=True)

    def now() -> float:
        if device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    start = 0.0
    for step, rows in enumerate(torch.randint(len(labels), (steps, batch_size))):
        if step == WARM_UP_STEPS:
            start = now()
        images = twins.prepare(pixels[rows].to(device, non_blocking=True), side)
        logits = network(images.to(memory_format=torch.channels_last))
        loss = torch.nn.functional.cross_entropy(logits, labels[rows].to(device, non_blocking=True))
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        optimizer.zero_grad()
    seconds = now() - start
    if not loss.isfinite():
        raise SystemExit(f"PyTorch's loss became {loss.item()}")
    return (steps - WARM_UP_STEPS) * batch_size / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, choices=list(twins.IMAGE_SIZES))
    parser.add_argument("--batch-size", required=True, type=int)
    parser.add_argument("--max-steps", required=True, type=int)
    parser.add_argument("--lr", required=True, type=float)
    parser.add_argument("--device", required=True, choices=["cpu", "cuda"])
    parser.add_argument("--threads", required=True, type=int)
    args = parser.parse_args()

    torch.manual_seed(0)
    torch.set_num_threads(args.threads)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False  # Ringlet runs in fp32.
    speed = train(args.model, args.batch_size, args.max_steps, args.lr, torch.device(args.device))
    summary = {
        "samples_per_second": speed,
        "peak_memory_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
        "version": torch.__version__,
    }
    if args.device == "cuda":
        summary["tensor_memory_bytes"] = torch.cuda.max_memory_reserved()
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
