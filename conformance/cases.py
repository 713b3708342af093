"""The node tests of the installed onnx package, and what each allows a compiler."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
from numpy.typing import NDArray
from onnx import TensorProto, numpy_helper

SUITE = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"

ELEMENT_TYPES = {
    TensorProto.BOOL,
    *(TensorProto.INT8, TensorProto.INT16, TensorProto.INT32, TensorProto.INT64),
    *(TensorProto.UINT8, TensorProto.UINT16, TensorProto.UINT32, TensorProto.UINT64),
    *(TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE),
}

#: The schemas' names for the inputs that may be frozen. These are also the only ones in the suite
#: whose values decide a rank: a shape decides it by its length, which every case declares.
FREEZABLE_ROLES = {"axes", "axis"}

Tensors = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Case:
    name: str
    #: The operator under test, also where the model is the body of its function.
    operator: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    freezable: frozenset[str]

    @property
    def model(self) -> Path:
        return _model_path(self.name)

    def data_sets(self) -> list[tuple[Tensors, Tensors]]:
        """Pairs of inputs and expected outputs."""
        return [
            (_read(folder, "input", self.inputs), _read(folder, "output", self.outputs))
            for folder in sorted(self.model.parent.glob("test_data_set_*"))
        ]


def _model_path(name: str) -> Path:
    return SUITE / f"test_{name}" / "model.onnx"


def _read(folder: Path, kind: str, names: tuple[str, ...]) -> Tensors:
    return {
        name: numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{index}.pb"))
        for index, name in enumerate(names)
    }


def _freezable_inputs(model: onnx.ModelProto) -> frozenset[str]:
    """The inputs that a model of one node uses only to name axes."""
    [node] = model.graph.node
    versions = {opset.domain: opset.version for opset in model.opset_import}
    formals = onnx.defs.get_schema(node.op_type, versions[node.domain], node.domain).inputs
    # The last formal input stands for all that follow it.
    roles = [formals[min(index, len(formals) - 1)].name for index in range(len(node.input))]
    uses = zip(node.input, roles, strict=True)
    return frozenset(node.input) - {name for name, role in uses if role not in FREEZABLE_ROLES}


def load_case(name: str) -> Case | None:
    """Nothing if an input or output is not a tensor of one of Ingot's element types."""
    graph = onnx.load(_model_path(name)).graph
    if any(
        v.type.tensor_type.elem_type not in ELEMENT_TYPES for v in (*graph.input, *graph.output)
    ):
        return None
    # An expanded case is another case with its one node replaced by the operator's function. The
    # inputs keep their names, and so the meaning that the operator's schema gives them.
    original = onnx.load(_model_path(name.partition("_expanded")[0]))
    return Case(
        name=name,
        operator=original.graph.node[0].op_type,
        inputs=tuple(value.name for value in graph.input),
        outputs=tuple(value.name for value in graph.output),
        freezable=_freezable_inputs(original),
    )


def load_cases() -> list[Case]:
    names = sorted(folder.name.removeprefix("test_") for folder in SUITE.glob("test_*"))
    if not names:
        raise FileNotFoundError(f"onnx {onnx.__version__} has no node tests in {SUITE}")
    return [case for case in map(load_case, names) if case]
