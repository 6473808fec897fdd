"""Samples the resident memory of a long run, with evaluations and checkpoints, to show that it does not grow."""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

from common import add_build_flag

CHECKPOINT_EVERY = 500


def resident_kib(pid: int) -> int:
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(fields.get("VmRSS", "0").split()[0])


def steps_done(metrics: Path) -> int:
    lines = metrics.read_text().splitlines()[:-1] if metrics.exists() else []
    return int(json.loads(lines[-1])["step"]) if lines else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_build_flag(parser)
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--ranks", type=int, default=2)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as out:
        command = f"mpirun --oversubscribe --bind-to none -np {options.ranks}".split()
        command += [str(options.build / "train_mnist"), "--out", out, "--max-steps", str(options.steps)]
        command += ["--image-size=8", "--batch-size=16", "--random-crop=0.9", "--val-split=500"]
        command += ["--eval-every=1000", f"--checkpoint-every={CHECKPOINT_EVERY}"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as job:
            print("| Step | Resident KiB of each rank |\n| --: | --- |")
            for tenths in (1, 3, 5, 7, 9):
                mark = options.steps * tenths // 10 + CHECKPOINT_EVERY // 2  # Between two checkpoints.
                while steps_done(Path(out) / "metrics.jsonl") < mark and job.poll() is None:
                    time.sleep(0.1)
                ranks = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
                print(f"| {mark:,} | {', '.join(f'{resident_kib(int(pid)):,}' for pid in ranks)} |")
        raise SystemExit(job.returncode)


if __name__ == "__main__":
    main()
