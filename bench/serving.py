#!/usr/bin/env python3
"""Times `ringlet serve` beside ONNX Runtime, served and bare, on the same cores, taking turns.

Example: bench/serving.py --model cnn alexnet --seconds 2 --rounds 3
"""

import argparse
import contextlib
import gzip
import io
import json
import os
import re
import selectors
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from common import MNIST, ROOT, add_build_flag, output_of, parser_for
from onnx_server import Peer

# Clients, and images in a request.
LOADS = {"softmax": [(1, 1), (64, 1)], "cnn": [(1, 1), (64, 1), (1, 64)], "alexnet": [(1, 1), (64, 1)]}
CONTENDERS = ("ringlet serve", "ONNX Runtime, served", "ONNX Runtime, bare")


@dataclass
class Body:
    content: bytes
    type: str

    def request(self) -> bytes:
        head = f"POST /invocations HTTP/1.1\r\nHost: bench\r\nContent-Type: {self.type}\r\n"
        return f"{head}Content-Length: {len(self.content)}\r\n\r\n".encode() + self.content


@dataclass
class Timing:
    latencies: list[float]
    seconds: float


def body_for(model: str, images: int) -> Body:
    """Test digits as JSON numbers, or for alexnet one as a PNG file of 224x224."""
    pixels = gzip.decompress((MNIST / "t10k-images-idx3-ubyte.gz").read_bytes())[16:]
    digits = [pixels[784 * i : 784 * (i + 1)] for i in range(images)]
    if model != "alexnet":
        instances = [[round(pixel / 255, 4) for pixel in digit] for digit in digits]
        return Body(json.dumps({"instances": instances}).encode(), "application/json")
    file = io.BytesIO()
    Image.frombytes("L", (28, 28), digits[0]).resize((224, 224)).save(file, "PNG")
    return Body(file.getvalue(), "image/png")


@contextlib.contextmanager
def server(command: list[str]) -> Iterator[int]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r":(\d+)/$", process.stdout.readline()) if process.stdout else None
            if not address:
                raise SystemExit(f"{' '.join(command)} did not start")
            yield int(address[1])
        finally:
            process.kill()


def classes_in(received: bytes) -> list[int] | None:
    """None until the whole reply is there."""
    head, _, content = received.partition(b"\r\n\r\n")
    length = re.search(rb"Content-Length: (\d+)", head)
    if not length or len(content) < int(length[1]):
        return None
    return [prediction["classes"] for prediction in json.loads(content)["predictions"]]


def time_server(port: int, body: Body, clients: int, seconds: float, expected: list[int]) -> Timing:
    """Each client sends its next request when it has the answer. One thread plays them all, to leave the cores free."""
    request = body.request()
    latencies = []
    with selectors.DefaultSelector() as selector:

        def send(connection: socket.socket) -> None:
            selector.register(connection, selectors.EVENT_READ, (time.perf_counter(), bytearray()))
            connection.sendall(request)

        start = time.perf_counter()
        for _ in range(clients):
            send(socket.create_connection(("127.0.0.1", port)))
        while selector.get_map():
            for key, _ in selector.select():
                connection, (sent, received) = key.fileobj, key.data
                assert isinstance(connection, socket.socket)
                if not (piece := connection.recv(1 << 16)):
                    raise SystemExit(f"the server hung up after {received!r}")
                received += piece
                if (classes := classes_in(bytes(received))) is None:
                    continue
                if classes != expected:
                    raise SystemExit(f"the server says {classes}, and ONNX Runtime {expected}")
                latencies.append(time.perf_counter() - sent)
                selector.unregister(connection)
                if time.perf_counter() > start + seconds:
                    connection.close()
                elif b"Connection: close" in received:
                    connection.close()
                    send(socket.create_connection(("127.0.0.1", port)))
                else:
                    send(connection)
    return Timing(latencies, time.perf_counter() - start)


def time_bare(peer: Peer, body: Body, seconds: float) -> Timing:
    """The network alone: no HTTP, no parsing and no client."""
    images = peer.images_in(body.content, body.type)
    latencies = []
    start = time.perf_counter()
    while (now := time.perf_counter()) < start + seconds:
        peer.logits(images)
        latencies.append(time.perf_counter() - now)
    return Timing(latencies, now - start)


def print_rows(load: str, images: int, timings: dict[str, list[Timing]]) -> None:
    rates = {
        name: statistics.median(images * len(timing.latencies) / timing.seconds for timing in rounds)
        for name, rounds in timings.items()
    }
    for name, rounds in timings.items():
        cuts = statistics.quantiles([1000 * latency for timing in rounds for latency in timing.latencies], n=100)
        ratio = rates[name] / rates[CONTENDERS[1]]
        print(f"| {load} | {name} | {cuts[49]:.2f} | {cuts[98]:.2f} | {rates[name]:.0f} | {ratio:.2f} |", flush=True)


def compare(model: str, folder: Path, args: argparse.Namespace) -> None:
    ringlet, run, onnx = str(args.build / "ringlet"), str(folder / model), folder / f"{model}.onnx"
    machine = ["--device=cpu", f"--threads={args.threads}"]
    briefly = ["--max-steps=1", "--batch-size=4", "--no-eval", f"--data={MNIST}"]
    output_of([ringlet, "train", f"--model={model}", f"--out={run}", *briefly, *machine])
    output_of([ringlet, "export", run, f"--onnx={onnx}"])
    peer = Peer(onnx, args.threads)
    with (
        server([ringlet, "serve", run, "--host=127.0.0.1", "--port=0", *machine]) as ours,
        server([sys.executable, str(ROOT / "bench" / "onnx_server.py"), str(onnx), str(args.threads)]) as theirs,
    ):
        for clients, images in LOADS[model]:
            body = body_for(model, images)
            expected = peer.logits(peer.images_in(body.content, body.type)).argmax(1).tolist()
            timings: dict[str, list[Timing]] = {}
            for _ in range(args.rounds):
                for name, port in zip(CONTENDERS, (ours, theirs), strict=False):
                    time_server(port, body, clients, 0, expected)  # Warms it up.
                    timings.setdefault(name, []).append(time_server(port, body, clients, args.seconds, expected))
                if clients == 1:
                    timings.setdefault(CONTENDERS[2], []).append(time_bare(peer, body, args.seconds))
            print_rows(f"{model} | {clients} | {images}", images, timings)


def main() -> None:
    parser = parser_for(__doc__)
    add_build_flag(parser)
    parser.add_argument("--model", nargs="+", choices=LOADS, default=["cnn", "alexnet"])
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default=1, help="of each turn")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    print("| Model | Clients | Images a request | Server | Median ms | 99th percentile ms | Images/s | Ratio |")
    print("| --- " * 8 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for model in args.model:
            compare(model, Path(folder), args)


if __name__ == "__main__":
    main()
