"""Includes follow the table of docs/architecture.md. The linker sees only what is not inline."""

import re

from test.harness import ROOT

BACK_END = ["lib/targets/common/", "lib/targets/Target.h", "dialects/", "runtime/Abi.h"]
FRONTEND = ["lib/frontends/compose/", "lib/frontends/checkpoint/", "dialects/graph/"]
#: What the files under a folder may include beside that folder's own, and lib/support.
ALLOWED = {
    "dialects/graph/": [],
    "dialects/plan/": ["dialects/graph/"],
    "passes/": ["dialects/", "lib/quantize/", r"lib/targets/\w+\.h"],
    "lib/support/": [],
    "lib/quantize/": [],
    "lib/frontends/": ["dialects/graph/"],
    **{
        f"lib/frontends/{name}/": [*FRONTEND, r"lib/frontends/\w+\.h"]
        for name in ("checkpoint", "compose", "mindspore", "onnx", "paddle", "torch")
    },
    "lib/exporters/": ["dialects/graph/", "passes/Rewriting.h"],
    "lib/targets/": ["dialects/"],
    "lib/targets/common/": ["dialects/", "runtime/Abi.h"],
    "lib/targets/cpu/": BACK_END,
    "lib/targets/cuda/": BACK_END,
    "lib/targets/npu/": [*BACK_END, "lib/targets/RegionTarget.h", "runtime/Manifest.h"],
    "lib/driver/": ["dialects/", "passes/", "lib/", "runtime/", "ingot/"],
    "runtime/": ["ingot/"],
    "include/": ["ingot/"],
    "python/": ["ingot/"],
}


def may_include(source, header):
    folder = max((name for name in ALLOWED if source.startswith(name)), key=len)
    support = [] if folder in ("include/", "python/") else ["lib/support/"]
    return any(re.match(start, header) for start in [folder, *support, *ALLOWED[folder]])


def test_no_include_runs_backwards():
    ours = r'^#include "((?:dialects|passes|lib|runtime|tools|test|ingot)/.*)"'
    includes = [
        (str(path.relative_to(ROOT)), header)
        for top in {name.partition("/")[0] for name in ALLOWED}
        for path in (ROOT / top).rglob("*")
        if path.suffix in (".cpp", ".h", ".hpp")
        for header in re.findall(ours, path.read_text(), re.MULTILINE)
    ]
    assert len(includes) > 1000
    assert [pair for pair in includes if not may_include(*pair)] == []


def test_the_table_refuses_what_it_should():
    assert not may_include("passes/fuse/Fuse.cpp", "lib/targets/cpu/Machine.h")
    assert not may_include("lib/frontends/onnx/Node.cpp", "lib/frontends/torch/Node.h")
    assert not may_include("lib/targets/cuda/Kernel.cpp", "lib/targets/cpu/Kernel.h")
    assert not may_include("runtime/Api.cpp", "lib/driver/Compiler.h")
