"""Trains for an epoch on a folder of TFRecord shards and on ten copies of it, and prints the time and the memory.

    python3 bench/data_scale.py FOLDER_OF_SHARDS

The model is softmax, so nearly all the time goes to reading, decoding and resizing.
"""

import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from common import ROOT, parser_for

BATCH = 30


def measure(shards: list[Path], copies: int, program: Path, cache_mb: int) -> tuple[float, float]:
    """The seconds of an epoch, and the peak memory in MiB."""
    with tempfile.TemporaryDirectory() as scratch:
        data, out = Path(scratch, "data"), Path(scratch, "run")
        data.mkdir()
        for copy in range(copies):
            for shard in shards:
                shutil.copyfile(shard, data / f"{copy}-{shard.name}")
        flags = f"--model softmax --image-size 224 --batch-size {BATCH} --epochs 1 --val-split 0 --cache-mb {cache_mb}"
        # A glob, because in a folder the copies would be passed over.
        command = [str(program.resolve()), "train", f"--data={data}/*", f"--out={out}", "--device=cpu", *flags.split()]
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - start
        summary = json.loads((out / "summary.json").read_text())
    peak, rate = summary["peak_memory_bytes"] / 2**20, summary["samples_per_second"]
    print(f"{copies:>3} copies: {seconds:6.2f} s in all, {rate:7.0f} images/s, peak {peak:5.0f} MiB")
    return BATCH * summary["steps"] / rate, peak


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cache-mb", type=int, default=64)
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "ringlet")
    arguments = parser.parse_args()
    shards = sorted(arguments.folder.glob("*.tfrec*"))
    if not shards:
        parser.error(f"{arguments.folder} holds no .tfrec or .tfrecords files")

    small_time, small_peak = measure(shards, 1, arguments.program, arguments.cache_mb)
    large_time, large_peak = measure(shards, 10, arguments.program, arguments.cache_mb)
    print(f"ten times the data: {large_time / small_time:.1f} times the epoch, {large_peak - small_peak:+.0f} MiB")


if __name__ == "__main__":
    main()
