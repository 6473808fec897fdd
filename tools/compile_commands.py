"""Prints a build's compile_commands.json with an entry for each source, where CMake has one for a folder's unit."""

import json
import re
import sys
from pathlib import Path

entries = []
for entry in json.loads((Path(sys.argv[1]) / "compile_commands.json").read_text()):
    unit = entry["file"]
    sources = re.findall(r'#include "(.*)"', Path(unit).read_text()) if "/Unity/" in unit else [unit]
    entries += [{**entry, "file": source, "command": entry["command"].replace(unit, source)} for source in sources]
json.dump(entries, sys.stdout)
