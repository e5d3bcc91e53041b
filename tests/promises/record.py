"""Record the fixtures from the latest release: python -m tests.promises.record

A fixture that exists is left alone. Delete one only to record more of the same release.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.promises import state
from tests.promises.release import FIXTURES, LATEST, ROOT, Upgradable, unpack
from tests.promises.test_programs import TOURS


def _printed_by(module):
    return lambda pepe: json.loads(pepe.python(f"tests.promises.{module}"))


def _one_entry_a_line(entries):
    lines = (json.dumps(dict([entry]), ensure_ascii=False)[1:-1] for entry in entries.items())
    return "{\n" + ",\n".join(lines) + "\n}"


RECORDERS = {
    "declarations": _printed_by("declarations"),
    "inventory": _printed_by("inventory"),
    "state": lambda pepe: state.archive(pepe, FIXTURES / LATEST / "state.tar.gz"),
    **TOURS,
}


def record_missing(tree):
    (FIXTURES / LATEST).mkdir(parents=True, exist_ok=True)
    for name, record in RECORDERS.items():
        if not (file := FIXTURES / LATEST / f"{name}.json").exists():
            with closing(Upgradable(tree / name, tree)) as pepe:
                seen = record(pepe)
            whole = json.dumps(seen, indent=1, ensure_ascii=False)
            file.write_text(f"{_one_entry_a_line(seen) if name in TOURS else whole}\n")
            print(file)


def main():
    """Start again with the release's packages, since today's client refuses an older daemon."""
    with tempfile.TemporaryDirectory() as root:
        tree = unpack(LATEST, root)
        command = [sys.executable, "-P", "-m", __spec__.name, tree]
        sys.exit(subprocess.call(command, env=os.environ | {"PYTHONPATH": f"{tree}:{ROOT}"}))


if __name__ == "__main__":
    if trees := sys.argv[1:]:
        record_missing(Path(trees[0]))
    else:
        main()
