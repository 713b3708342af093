"""Writes models of each format by hand, as no framework would export a damaged or an immense one.

Each function gives the model's files by name, as `formats.pack` takes them.
"""

from test.frontends.Inputs.import_each import serialize
from test.fuzz.formats import compact, field, pt2


def onnx(text):
    return {"model.onnx": serialize(text)}


# PyTorch


def meta(*shape, dtype=7):
    sizes = [{"as_int": size} for size in shape]
    place = {"storage_offset": {"as_int": 0}, "device": {"type": "cpu"}, "layout": 7}
    return {"dtype": dtype, "sizes": sizes, "strides": [{"as_int": 1}] * len(shape)} | place


def argument(value):
    """A string names a tensor, and a dict is an argument already."""
    if isinstance(value, list):
        names = [{"name": name} for name in value if isinstance(name, str)]
        return {"as_tensors": names} if names else {"as_ints": value}
    if isinstance(value, str):
        return {"as_tensor": {"name": value}}
    return value if isinstance(value, dict) else {f"as_{type(value).__name__}": value}


def aten(target, results, *positional, **named):
    given = [*(("", value) for value in positional), *named.items()]
    inputs = [{"name": name, "arg": argument(value)} for name, value in given]
    outputs = [argument(name) for name in results.split()]
    return {"target": f"torch.ops.{target}", "inputs": inputs, "outputs": outputs, "metadata": {}}


def torch_graph(nodes, inputs="x", outputs="y", **tensors):
    tables = {f"sym_{kind}_values": {} for kind in ("bool", "int", "float")}
    ports = {"inputs": inputs, "outputs": outputs}
    ports = {key: [argument(name) for name in names.split()] for key, names in ports.items()}
    return {"nodes": nodes, "tensor_values": tensors} | ports | tables


def torch(*nodes, **rest):
    return pt2(torch_graph(nodes, **rest))


# Paddle


def pir_value(number, shape, dtype="f32"):
    return {"%": number, "TT": {"#": "0.t_dtensor", "D": [{"#": f"0.t_{dtype}"}, shape]}}


def pir_op(name, inputs, /, *outputs, bodies=(), **attributes):
    kinds = {
        str: "0.a_str",
        bool: "0.a_bool",
        int: "0.a_i64",
        float: "0.a_f64",
        list: "1.a_intarray",
    }
    return {
        "#": name if name[0].isdigit() else f"1.{name}",
        "A": [{"N": key, "AT": {"#": kinds[type(v)], "D": v}} for key, v in attributes.items()],
        "I": [{"%": number} for number in inputs],
        "O": outputs,
        "regions": [{"blocks": [{"args": [], "ops": ops}]} for ops in bodies],
    }


def pir(inputs, *ops):
    """It gives the first result of the last operator."""
    data = [pir_op("data", [], value, name=f"x{value['%']}") for value in inputs]
    fetch = pir_op("fetch", [ops[-1]["O"][0]["%"]], name="y")
    program = {"regions": [{"blocks": [{"args": [], "ops": [*data, *ops, fetch]}]}]}
    return {
        "model.json": compact({"base_code": {"magic": "pir", "version": 1}, "program": program})
    }


def legacy_op(name, inputs, outputs, **integers):
    slots = [(1, inputs), (2, outputs)]
    parts = [field(n, field(1, k) + field(2, v)) for n, named in slots for k, v in named.items()]
    parts += [field(4, field(1, key) + field(3, value)) for key, value in integers.items()]
    return field(4, b"".join(parts) + field(3, name))


def legacy(main, *blocks):
    """It takes and gives the bool x."""
    variable = field(3, field(1, "x") + field(2, field(1, 7) + field(3, field(1, field(1, 0)))))
    main = (
        variable + legacy_op("feed", {}, {"Out": "x"}) + main + legacy_op("fetch", {"X": "x"}, {})
    )
    program = b"".join(field(1, field(1, 0) + field(2, 0) + block) for block in (main, *blocks))
    return {"model.pdmodel": program}


# MindSpore


def mindir_node(callee, output, *inputs):
    return field(
        1, b"".join(field(1, x) for x in inputs) + field(2, output) + field(4, f"REF::{callee}")
    )


def mindir_constant(name, value):
    def literal(value):
        if isinstance(value, tuple):
            return field(16, 20) + b"".join(field(17, literal(member)) for member in value)
        return (
            field(16, 8) + field(5, value)
            if isinstance(value, str)
            else field(16, 7) + field(3, value)
        )

    return field(
        1, field(2, name) + field(4, "Constant") + field(5, field(1, "value") + literal(value))
    )


def mindir_graph(name, nodes, result="y", shape=()):
    """It takes the f32 tensor x."""
    tensor = b"".join(field(1, size) for size in shape) + field(2, 1)
    return (
        nodes
        + field(2, name)
        + field(5, field(1, "x") + field(2, tensor))
        + field(6, field(1, result))
    )


def mindir(nodes, primitives="", functions=(), **rest):
    model = field(1, "1.1") + field(5, "2.10.0") + field(7, mindir_graph("main", nodes, **rest))
    model += b"".join(field(8, function) for function in functions)
    model += b"".join(field(12, field(1, name) + field(2, name)) for name in primitives.split())
    return {"model.mindir": model + field(13, 3)}
