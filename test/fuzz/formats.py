"""Writes the inputs of the fuzz targets, and takes protocol buffers apart without their schemas."""

import json
import zipfile
from pathlib import Path

#: As in Input.h.
SEPARATOR = b"\n\xff--part\n"


def pack(files):
    """An input from contents by name. The reader is given the first."""
    return SEPARATOR.join(name.encode() + b"\n" + bytes(data) for name, data in files.items())


def unzipped(path, first):
    """An archive's entries as parts, from the one whose name ends in `first`."""
    with zipfile.ZipFile(path) as archive:
        names = sorted(archive.namelist(), key=lambda name: not name.endswith(first))
        return {f"{Path(path).name}:{name}": archive.read(name) for name in names}


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def fields(message):
    """The number and the value of each field, and all of its bytes."""
    at = 0

    def read_varint():
        nonlocal at
        start = at
        while message[at] >= 128:
            at += 1
        at += 1
        return sum((byte & 127) << 7 * place for place, byte in enumerate(message[start:at]))

    while at < len(message):
        start, (number, wire) = at, divmod(read_varint(), 8)
        value = read_varint() if wire in (0, 2) else {1: 8, 5: 4}[wire]
        if wire != 0:
            value, at = message[at : at + value], at + value
        yield number, value, message[start:at]


def values(message, *path):
    """Those of the field that the numbers in `path` lead to."""
    found = [value for number, value, _ in fields(message) if number == path[0]]
    return [leaf for value in found for leaf in values(value, *path[1:])] if path[1:] else found


def without(message, *numbers):
    return b"".join(whole for number, _, whole in fields(message) if number not in numbers)


def compact(document):
    return json.dumps(document, separators=(",", ":")).encode()


def pt2(graph, ranges=None):
    """The parts of an archive whose graph takes and gives only tensors, and has no weights."""

    def nest(kind, children, context="null"):
        return {"type": f"builtins.{kind}", "context": context, "children_spec": children}

    def leaves(arguments):
        return nest("tuple", [{"type": None}] * len(arguments))

    inputs, outputs = graph["inputs"], graph["outputs"]
    trees = {
        "in_spec": json.dumps([1, nest("tuple", [leaves(inputs), nest("dict", [], "[]")])]),
        "out_spec": json.dumps([1, leaves(outputs)]),
    }
    tables = {f"sym_{kind}_values": {} for kind in ("bool", "int", "float")}
    module = {
        "graph": tables | graph,
        "signature": {
            "input_specs": [{"user_input": {}}] * len(inputs),
            "output_specs": [{"user_output": {}}] * len(outputs),
        },
        "module_call_graph": [{"signature": trees}],
    }
    program = {
        "graph_module": module,
        "range_constraints": ranges or {},
        "guards_code": [],
        "schema_version": {"major": 8},
    }
    entries = {
        "models/m.json": compact(program),
        "archive_format": b"pt2",
        "byteorder": b"little",
        "data/weights/m_weights_config.json": b'{"config":{}}',
        "data/constants/m_constants_config.json": b'{"config":{}}',
    }
    return {f"m.pt2:m/{name}": data for name, data in entries.items()}


def write(files, folder):
    """Puts the files that an input stands for in `folder`, and gives the path of the first."""
    for name, data in files.items():
        name, _, entry = name.partition(":")
        if entry:
            with zipfile.ZipFile(folder / name, "a") as archive:
                archive.writestr(entry, data)
        else:
            (folder / name).write_bytes(data)
    return folder / next(iter(files)).partition(":")[0]
