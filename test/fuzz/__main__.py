"""Fuzzes Ingot's readers, one after the other. `make fuzz` builds the fuzzers and runs this."""

import argparse
import hashlib
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from test.fuzz import seeds
from test.fuzz.formats import pack
from test.harness import ROOT

BUILD = ROOT / "build/fuzz"


@dataclass(frozen=True)
class Reader:
    name: str
    program: str
    #: The longest input, in bytes.
    longest: int
    #: The sources whose strings make its dictionary.
    sources: str


READERS = [
    Reader("numpy", "numpy", 2**12, "tools/ingot-run/Npy.cpp"),
    Reader("ranges", "ranges", 2**13, "lib/quantize/Ranges.cpp"),
    Reader("artifact", "artifact", 2**20, "tools/ingot-run/Inspect.cpp"),
    Reader("checkpoint", "checkpoint", 2**14, "lib/frontends/checkpoint/*.cpp"),
    Reader("onnx", "model", 2**15, "lib/frontends/onnx/**/*.cpp"),
    Reader("pt2", "model", 2**15, "lib/frontends/torch/**/*.cpp"),
    Reader("paddle", "model", 2**16, "lib/frontends/paddle/**/*.cpp"),
    Reader("mindir", "model", 2**16, "lib/frontends/mindspore/**/*.cpp"),
]


def make_seeds(reader, folder):
    with tempfile.TemporaryDirectory() as scratch:
        inputs = {pack(files) for files in getattr(seeds, f"{reader.name}_seeds")(Path(scratch))}
    folder.mkdir(parents=True)
    for data in inputs:
        if len(data) <= reader.longest:
            (folder / hashlib.sha1(data).hexdigest()).write_bytes(data)


def write_dictionary(reader, path):
    text = "".join(source.read_text() for source in ROOT.glob(reader.sources))
    path.write_text("\n".join(sorted(set(re.findall(r'"[\w.@<>|:-]{2,40}"', text)))))


def processor_seconds(process):
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def run_for(seconds, command, log):
    """Counts the processor's time, so that a busy machine does not shorten the search."""
    # These are faster. Replaying a finding shows where its memory was allocated.
    environment = {"ASAN_OPTIONS": "malloc_context_size=2:quarantine_size_mb=32"} | dict(os.environ)
    with subprocess.Popen(command, stderr=log, env=environment) as process:
        while True:
            try:
                return process.wait(timeout=1)
            except subprocess.TimeoutExpired:
                if processor_seconds(process) >= seconds:
                    process.send_signal(signal.SIGUSR1)
                    return process.wait()


def fuzz(reader, seconds, flags):
    """Whether it found nothing."""
    folder = BUILD / "readers" / reader.name
    if not (folder / "seeds").exists():
        make_seeds(reader, folder / "seeds")
    (folder / "corpus").mkdir(exist_ok=True)
    write_dictionary(reader, folder / "dictionary")
    command = [BUILD / f"bin/ingot-fuzz-{reader.program}", folder / "corpus", folder / "seeds"]
    command += [f"-artifact_prefix={folder}/", f"-dict={folder}/dictionary"]
    command += [f"-max_len={reader.longest}", "-len_control=0", "-print_funcs=0", "-reload=0"]
    command += ["-rss_limit_mb=2048", "-timeout=60", "-print_final_stats=1"]
    command += ["-entropic_scale_per_exec_time=1", *flags]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with (folder / "log").open("w") as log:
        status = run_for(seconds, command, log)
    spent = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    text = (folder / "log").read_text(errors="replace")
    if status != 0:
        print(re.split(r"(?m)^#\d+\t.*\n", text)[-1])
        print(f"{reader.name}: a finding after {spent:.0f} s; the log is {folder}/log", flush=True)
        return False
    runs = int(re.search(r"number_of_executed_units: (\d+)", text)[1])
    first = int(re.search(r"INITED +cov: (\d+)", text)[1])
    last = int(re.findall(r" cov: (\d+)", text)[-1])
    print(f"{reader.name}: no finding in {spent:.0f} s and {runs:,} runs; ", end="")
    print(f"edges covered: {first:,} at the start, {last:,} at the end", flush=True)
    return True


def main():
    names = [reader.name for reader in READERS]
    parser = argparse.ArgumentParser(prog="make fuzz ARGS=", description=__doc__)
    parser.add_argument("readers", nargs="*", metavar="READER", help=f"of {', '.join(names)}")
    parser.add_argument("--seconds", type=int, default=600, help="of processor time for each")
    parser.add_argument("--fresh", action="store_true", help="forget earlier seeds and inputs")
    parser.add_argument("--flag", action="append", default=[], help="one of libFuzzer's own")
    options = parser.parse_args()
    if unknown := set(options.readers) - set(names):
        parser.error(f"there is no reader {', '.join(sorted(unknown))}")
    chosen = [reader for reader in READERS if reader.name in (options.readers or names)]
    for reader in chosen * options.fresh:
        shutil.rmtree(BUILD / "readers" / reader.name, ignore_errors=True)
    results = [fuzz(reader, options.seconds, options.flag) for reader in chosen]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
