"""The keyword options of compiling and of loading."""

import difflib
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict, cast

StrPath: TypeAlias = str | os.PathLike[str]


class CompileOptions(TypedDict, total=False):
    """Those of `ingot compile`."""

    target: Literal["cpu", "cuda", "npu"]
    #: From globs over the names of nodes and the paths of modules to "cpu", "cuda:N" or "npu".
    place: Mapping[str, str]
    strict: bool
    #: Of several, the best is chosen at load.
    cpu: str | Sequence[str]
    triple: str
    #: False is `--no-winograd`.
    winograd: bool
    cuda_arch: str
    cuda_toolkit: StrPath
    npu: str
    #: In bytes, or as in "384K".
    npu_sram: int | str
    vela: StrPath
    fixed_point: bool
    precision: Literal["f32", "tf32", "f16", "bf16"]
    #: False is `-O0`, the reference path.
    optimize: bool
    shape: Mapping[str, Sequence[int]]
    #: A size, or its least and greatest value.
    dim: Mapping[str, int | tuple[int, int]]
    freeze: Mapping[str, Any]
    #: A checkpoint to take the parameters from.
    weights: StrPath
    #: Where in it they are, such as "ema".
    weights_key: str
    partial_weights: bool
    #: From outputs to the inputs that they are fed back as.
    state: Mapping[str, str]
    #: A scheme, such as "int8" or "w4,group=64".
    quantize: str
    #: The inputs of calls, or the path of what `--calibrate` takes.
    calibrate: Iterable[Any] | StrPath
    min_sqnr: float
    #: Globs over the names of nodes and the paths of modules.
    keep_float: str | Sequence[str]
    ranges: StrPath
    save_ranges: StrPath
    #: Stored with the model, each under "model." and its key.
    metadata: Mapping[str, str]
    #: An HTML page to write, on what the compiler did.
    report: StrPath
    #: A trace of `ingot run --profile`, for the report.
    profile: StrPath


class LoadOptions(TypedDict, total=False):
    """Those of `ingot run`."""

    #: For each call, the caller's included. The default is one for each usable core.
    threads: int
    #: Several, as in "cuda:0,cuda:1", give replicas that split each call's batch.
    devices: str | Sequence[str]
    #: Gives a result that replicas cannot combine as a list, with one value for each.
    per_replica: bool
    simulate: bool
    cuda_library: StrPath
    #: False records no CUDA graph.
    graphs: bool
    #: Checks the weights against their checksum.
    verify: bool


class Options(CompileOptions, LoadOptions, total=False):
    pass


def check_names(options: Mapping[str, object], known: Collection[str]) -> None:
    for name in options:
        if name not in known:
            near = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean '{near[0]}'?" if near else f"there are {', '.join(known)}"
            raise TypeError(f"there is no option '{name}'; {hint}")


def split(options: Mapping[str, object]) -> tuple[CompileOptions, LoadOptions]:
    """None stands for an option's default."""
    check_names(options, Options.__annotations__)

    def only(names: Collection[str]) -> dict[str, object]:
        return {name: options[name] for name in names if options.get(name) is not None}

    return (
        cast(CompileOptions, only(CompileOptions.__annotations__)),
        cast(LoadOptions, only(LoadOptions.__annotations__)),
    )
