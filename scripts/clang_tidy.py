#!/usr/bin/env python3
"""Runs clang-tidy on every core, skipping files that passed before and have not changed since.

A pass is remembered under a digest of the file, all that it includes, its compiler flags and
clang-tidy's version and settings. The checkout's own path is left out, so checkouts share passes.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
CHECKED_FOLDERS = (REPOSITORY / "src", REPOSITORY / "tests" / "unit", REPOSITORY / "tests" / "causes")
# The flags are meant for GCC, whose warnings the build enforces.
CLANG_TIDY = ("clang-tidy", "--quiet", "--extra-arg=-Wno-error", "--extra-arg=-Wno-unknown-warning-option")
ONLY_FOR_GCC = "-mstringop-strategy"


@dataclass(frozen=True)
class Unit:
    source: Path
    folder: Path
    command: tuple[str, ...]  # Without its output file and -Werror. It ends in `-c FILE`.


def members(source: Path) -> set[Path]:
    """The file itself, and those that it stands for if it is a batch (see cmake/Batch.cmake)."""
    text = source.read_text() if source.exists() else ""  # The build writes some.
    included = re.findall(r'^#include "(.*\.cc)"', text, re.MULTILINE)
    return {source, *((source.parent / path).resolve() for path in included)}


def translation_units(build: Path) -> list[Unit]:
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        if any(file.is_relative_to(folder) for file in members(source) for folder in CHECKED_FOLDERS):
            command = [word for word in shlex.split(entry["command"]) if word != "-Werror"]
            output = command.index("-o")
            del command[output : output + 2]
            units.append(Unit(source, Path(entry["directory"]), tuple(command)))
    return units


@functools.cache
def file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def settings_of(unit: Unit) -> str:
    version = subprocess.check_output([*CLANG_TIDY, "--version"], text=True)
    files = (folder / ".clang-tidy" for folder in unit.source.parents if folder.is_relative_to(REPOSITORY))
    return " ".join([*re.findall(r"version \S+", version), *(file_digest(f) for f in files if f.exists())])


def unit_digest(unit: Unit) -> str | None:
    """None if the unit's includes cannot be listed; clang-tidy will then say why."""
    listing = subprocess.run([*unit.command, "-M"], cwd=unit.folder, capture_output=True, text=True)
    if listing.returncode != 0:
        return None
    inputs = shlex.split(listing.stdout.replace("\\\n", " "))[1:]
    parts = [settings_of(unit), *CLANG_TIDY, *unit.command, *(file_digest(unit.folder / i) for i in inputs)]
    return hashlib.sha256("\0".join(parts).replace(str(REPOSITORY), "").encode()).hexdigest()


def passes(unit: Unit, cache: Path) -> bool:
    digest = unit_digest(unit)
    if digest and (cache / digest).exists():
        return True
    flags = [word for word in unit.command[1:-2] if not word.startswith(ONLY_FOR_GCC)]
    command = [*CLANG_TIDY, str(unit.source), "--", *flags]
    result = subprocess.run(command, cwd=unit.folder, capture_output=True, text=True)
    name = unit.source.relative_to(REPOSITORY)
    if result.returncode != 0:
        print(f"FAILED {name}\n{result.stdout}{result.stderr}", flush=True)
        return False
    print(f"ok {name}", flush=True)
    if digest:
        (cache / digest).touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="folder of compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True, help="folder that remembers passes")
    parser.add_argument("files", type=Path, nargs="*", help="check only these, and their batches")
    arguments = parser.parse_args()

    wanted = {path.resolve() for path in arguments.files}
    units = [
        unit for unit in translation_units(arguments.build) if not wanted or members(unit.source) & wanted
    ]
    if not units:
        sys.exit(f"{arguments.build}/compile_commands.json lists no such file to check")
    arguments.cache.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda unit: passes(unit, arguments.cache), units))
    print(f"clang-tidy: {sum(results)} of {len(results)} units are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
