"""One rank of the PyTorch side of ddp_step.py, started by mpirun. Rank 0 prints the samples a second of all."""

import argparse
import os
import time

import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

import mnist
import twins
from common import UNTIMED_STEPS


def train(args: argparse.Namespace, ranks: int) -> float:
    """Channels-last, with fused Adam, and with gradients that lie in their buckets instead of being copied there."""
    pixels, labels = mnist.load("train")
    side = twins.IMAGE_SIZES[args.model] or pixels.shape[-1]
    twin = twins.make_twin(args.model, channels=1, side=side, classes=10)
    twin.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    parallel = DistributedDataParallel(twin, gradient_as_bucket_view=True)
    network = torch.compile(parallel) if args.compile else parallel
    optimizer = torch.optim.Adam(twin.parameters(), lr=args.lr, fused=True)

    start = 0.0
    for step, rows in enumerate(torch.randint(len(labels), (args.max_steps, args.batch_size // ranks))):
        if step == UNTIMED_STEPS:
            start = time.perf_counter()
        images = twins.prepare(pixels[rows], side).to(memory_format=torch.channels_last)
        loss = torch.nn.functional.cross_entropy(network(images), labels[rows])
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        optimizer.zero_grad()
    seconds = time.perf_counter() - start
    if not loss.isfinite():
        raise SystemExit(f"PyTorch's loss became {loss.item()}")
    return float((args.max_steps - UNTIMED_STEPS) * args.batch_size / seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, choices=list(twins.IMAGE_SIZES))
    parser.add_argument("--batch-size", required=True, type=int)
    parser.add_argument("--max-steps", required=True, type=int)
    parser.add_argument("--lr", required=True, type=float)
    parser.add_argument("--threads", required=True, type=int)
    parser.add_argument(
        "--meet", required=True, help="a file that does not exist yet, for the ranks to find each other"
    )
    parser.add_argument("--compile", action="store_true")
    args = parser.parse_args()

    rank, ranks = int(os.environ["OMPI_COMM_WORLD_RANK"]), int(os.environ["OMPI_COMM_WORLD_SIZE"])
    torch.manual_seed(rank)
    torch.set_num_threads(args.threads)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    distributed.init_process_group("gloo", init_method=f"file://{args.meet}", rank=rank, world_size=ranks)
    speed = train(args, ranks)
    distributed.destroy_process_group()
    if rank == 0:
        print(speed)


if __name__ == "__main__":
    main()
