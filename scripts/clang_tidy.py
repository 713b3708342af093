"""Runs clang-tidy over the project's C++ on all cores, and remembers what passed.

A file is checked again only if something that decides its result changed: its text, a header of
ours or a generated one that it includes, its compile command, the configuration, or clang-tidy
itself. Ninja knows the includes, so the build must be up to date.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = ROOT / ".cache" / "clang-tidy"
CLANG_TIDY = "clang-tidy-22"
#: How CMake hands a file its precompiled header.
PRECOMPILED = re.compile(r" -Xclang -include-pch .*?cmake_pch\.hxx['\"]?(?= -o )")
COMMON_HEADERS = ["dialects/plan/PlanOps.h", "mlir/Dialect/Func/IR/FuncOps.h"]


@dataclass(frozen=True)
class Unit:
    """A source file, with the files of this project that compiling it reads."""

    source: Path
    command: str
    reads: frozenset[Path]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def project_files(*patterns: str) -> set[Path]:
    names = output_of("git", "ls-files", "-z", "-co", "--exclude-standard", *patterns).split("\0")
    return {ROOT / name for name in names if (ROOT / name).is_file()}


def read_units(build: Path) -> list[Unit]:
    """Every compilation that the build has done."""
    reads: dict[str, frozenset[Path]] = {}
    for record in output_of("ninja", "-C", build, "-t", "deps").split("\n\n"):
        heading, *lines = record.split("\n")
        paths = (Path(os.path.normpath(build / line.strip())) for line in lines if line)
        reads[heading.partition(": #deps")[0]] = frozenset(
            path for path in paths if path.is_relative_to(ROOT) and path.suffix != ".pch"
        )

    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        if (target := words[words.index("-o") + 1]) in reads:
            units.append(Unit(Path(entry["file"]), entry["command"], reads[target]))
    return units


@cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def stamp(unit: Unit, settings: list[str]) -> Path:
    """The file that exists if exactly this has passed before."""
    key = [*settings, unit.command, *(f"{path} {digest(path)}" for path in sorted(unit.reads))]
    return PASSED / hashlib.sha256("\n".join(key).encode()).hexdigest()


def write_database(units: list[Unit], build: Path) -> Path:
    """The build's commands, with a precompiled header of only what nearly every file includes.

    clang-tidy loads all of such a header, and with the build's that is half of its time.
    """
    folder = build / "clang-tidy"
    folder.mkdir(exist_ok=True)
    header, precompiled = folder / "Common.h", folder / "Common.pch"
    header.write_text("".join(f'#include "{name}"\n' for name in COMMON_HEADERS))
    splits = (PRECOMPILED.split(unit.command) for unit in units)
    if flags := [parts[0] for parts in splits if len(parts) > 1]:
        output_of(*shlex.split(min(flags, key=len)), "-x", "c++-header", header, "-o", precompiled)
    instead = f" -include-pch {shlex.quote(str(precompiled))}"
    entries = [
        {
            "directory": str(build),
            "file": str(unit.source),
            "command": PRECOMPILED.sub(lambda _: instead, unit.command),
        }
        for unit in units
    ]
    (folder / "compile_commands.json").write_text(json.dumps(entries))
    return folder


def check(source: Path, passed: Path, database: Path) -> str | None:
    """Returns what clang-tidy objects to, if anything."""
    result = subprocess.run(
        [CLANG_TIDY, "--quiet", "-p", database, source], capture_output=True, text=True
    )
    if result.returncode != 0:
        return f"{result.stdout}{result.stderr}{source}: exit status {result.returncode}"
    passed.touch()
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT], help="files or folders")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the build folder")
    options = parser.parse_args()
    build = options.build.resolve()

    wanted = {
        file
        for file in project_files("*.cpp", "*.h", "*.hpp")
        if any(file.is_relative_to(path.resolve()) for path in options.paths)
    }
    if not wanted:
        parser.error("there is no C++ under these paths")
    ours = project_files("*.cpp")
    units = [unit for unit in read_units(build) if unit.source in ours and unit.reads & wanted]
    unbuilt = wanted.difference(*(unit.reads for unit in units))
    for file in sorted(unbuilt):
        print(f"{file}: error: the build does not use this file, so it cannot be checked")

    configuration = sorted(project_files("*.clang-tidy"))
    settings = [output_of(CLANG_TIDY, "--version"), *map(digest, configuration)]
    stamps = {unit.source: stamp(unit, settings) for unit in units}
    # The largest go first, so that no core is left with a long one at the end.
    stale = sorted(
        (source for source, passed in stamps.items() if not passed.exists()),
        key=lambda source: -source.stat().st_size,
    )
    print(f"clang-tidy: {len(stale)} to check, {len(stamps) - len(stale)} unchanged", flush=True)

    PASSED.mkdir(parents=True, exist_ok=True)
    database = write_database([unit for unit in units if unit.source in stale], build)
    failures = len(unbuilt)
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        for job in as_completed(pool.submit(check, file, stamps[file], database) for file in stale):
            if complaint := job.result():
                print(complaint, flush=True)
                failures += 1
    finally:
        pool.shutdown(cancel_futures=True)  # An interrupt must not wait for the whole queue.
    print(f"clang-tidy: {failures} failed" if failures else "clang-tidy: clean")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
