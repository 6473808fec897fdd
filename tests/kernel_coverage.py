"""Fails if a kernel that these gpusim reports list was launched in none of them."""

import json
import sys
from collections import Counter
from pathlib import Path

launches = Counter()
for report in sys.argv[1:]:
    for kernel in json.loads(Path(report).read_text())["kernels"]:
        launches[kernel["name"]] += kernel["launches"]

idle = [name for name, count in launches.items() if count == 0]
print(f"{len(launches) - len(idle)} of {len(launches)} kernels were launched", *idle, sep="\nnever launched: ")
sys.exit(1 if idle or not launches else 0)
