#!/usr/bin/env python3
"""Ringlet when it is not alone: a server under many large requests, and training beside a busy process.

Example: taskset -c 0,1 bench/crowding.py --only server
"""

import json
import re
import statistics
import subprocess
import sys
import tempfile
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import MNIST, add_build_flag, output_of, parser_for, positive

CLIENTS = 32
IMAGES = 5000  # As JSON they make 8 MB.


def train(ringlet: str, out: Path, threads: int) -> float:
    """Samples a second."""
    flags = f"--model softmax --device cpu --no-eval --max-steps 2000 --threads {threads}".split()
    output_of([ringlet, "train", *flags, f"--data={MNIST}", f"--out={out}"])
    return float(json.loads((out / "summary.json").read_text())["samples_per_second"])


def mib_of(process: int, field: str) -> int:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{process}/status").read_text().splitlines())
    return int(status[field].split()[0]) // 1024


def crowd_a_server(ringlet: str, model: Path) -> None:
    body = json.dumps({"instances": [[0] * 784] * IMAGES}, separators=(",", ":")).encode()
    with subprocess.Popen([ringlet, "serve", model, "--port=0", "--device=cpu"], stdout=subprocess.PIPE) as server:
        try:
            address = re.search(rb"http://\S+/", server.stdout.readline()) if server.stdout else None
            if not address:
                raise SystemExit("the server did not start")
            url, client = address[0].decode(), urllib.request.build_opener(urllib.request.ProxyHandler({}))
            before = mib_of(server.pid, "VmRSS")
            with ThreadPoolExecutor(CLIENTS) as pool:
                list(pool.map(lambda _: len(client.open(url + "invocations", body).read()), range(CLIENTS)))
            peak, after = mib_of(server.pid, "VmHWM"), mib_of(server.pid, "VmRSS")
            print(f"{CLIENTS} bodies of {len(body) / 1e6:.0f} MB: {before} MiB before, {peak} at most, {after} after")
        finally:
            server.kill()


def crowd_the_cores(ringlet: str, folder: Path, rounds: int) -> None:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            ratios = [
                train(ringlet, folder / f"one-{i}", threads=1) / train(ringlet, folder / f"two-{i}", threads=2)
                for i in range(rounds)
            ]
        finally:
            busy.kill()
    print(f"Beside a busy process, softmax takes {statistics.median(ratios):.2f} times as long on 2 threads as on 1")


def main() -> None:
    parser = parser_for(__doc__)
    add_build_flag(parser)
    parser.add_argument("--only", choices=("server", "threads"))
    parser.add_argument("--rounds", type=positive, default=5)
    options = parser.parse_args()
    ringlet = str(options.build / "ringlet")
    with tempfile.TemporaryDirectory() as name:
        if options.only != "threads":
            train(ringlet, Path(name) / "model", threads=1)
            crowd_a_server(ringlet, Path(name) / "model")
        if options.only != "server":
            crowd_the_cores(ringlet, Path(name), options.rounds)


if __name__ == "__main__":
    main()
