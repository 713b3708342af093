"""Saves models with the Paddle that is running, beside what it computes from the saved files.

Paddle 3 writes PIR, and Paddle 2 the legacy format. Run as a script, it writes the small models of
paddle_cases.py into a folder, and packs that if it is given an archive's name:

    .venv-paddle/bin/python paddle_export.py Inputs/pir.tar.xz
    PYTHONPATH=.venv-paddle/legacy .venv-paddle/bin/python paddle_export.py Inputs/legacy.tar.xz
"""

import sys
import tarfile
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import paddle
from paddle_cases import CASES, IS_LEGACY, Calls, Classifier, reals


@contextmanager
def static_mode():
    paddle.enable_static()
    try:
        with (
            paddle.static.scope_guard(paddle.static.Scope()),
            paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()),
        ):
            yield paddle.static.Executor(paddle.CPUPlace())
    finally:
        paddle.disable_static()


def build(make, seed=0):
    """Its biases and statistics have values that show a mix-up, which zeros and ones would not."""
    paddle.seed(seed)
    random = np.random.default_rng(seed)
    with paddle.utils.unique_name.guard():
        layer = make()
    for name, value in layer.state_dict().items():
        if value.ndim == 1 and paddle.is_floating_point(value):
            is_factor = name.endswith(("_variance", "weight", "scale"))
            value.set_value((random.uniform(-0.2, 0.2, value.shape) + is_factor).astype(np.float32))
    layer.eval()
    return layer


def store_runs(folder, runs, results):
    """Arrays are named RUN/in/INPUT and RUN/out/PLACE."""
    arrays = {}
    for index, (inputs, outputs) in enumerate(zip(runs, results, strict=True)):
        arrays |= {f"{index}/in/{name}": x for name, x in inputs.items()}
        arrays |= {f"{index}/out/{place}": np.array(y) for place, y in enumerate(outputs)}
    np.savez(folder / "runs.npz", **arrays)


def execute(prefix, runs):
    with static_mode() as executor:
        program, _, outputs = paddle.static.load_inference_model(str(prefix), executor)
        return [executor.run(program, feed=inputs, fetch_list=outputs) for inputs in runs]


def save(layer, specs, folder):
    inputs = [paddle.static.InputSpec(shape, dtype, name) for name, (shape, dtype) in specs.items()]
    inputs = [inputs] if isinstance(layer, Calls) else inputs
    static = paddle.jit.to_static(layer, input_spec=inputs, full_graph=True)
    paddle.jit.save(static, str(folder / "model"))


def export(make, specs, runs, folder):
    save(build(make), specs, folder)
    store_runs(folder, runs, execute(folder / "model", runs))


def export_checkpoints(folder):
    """Other weights for the classifier, as training on one device or on several saves them."""
    layer = build(Classifier, seed=1)
    runs = CASES["classifier"].runs
    folder.mkdir()
    store_runs(folder, runs, [layer(paddle.to_tensor(run["image"])) for run in runs])
    paddle.save(layer.state_dict(), str(folder / "plain.pdparams"))
    paddle.save(paddle.DataParallel(layer).state_dict(), str(folder / "parallel.pdparams"))


def export_refused(folder):
    def unsupported(x):
        return [paddle.lgamma(x), paddle.digamma(x), paddle.lgamma(x * 2)]

    def empty_window(x):
        return [paddle.nn.functional.max_pool2d(x, 2, 2, 1, ceil_mode=True)]

    image = {"x": ([1, 1, 7, 7], "float32")}
    for function in unsupported, empty_window:
        save(Calls(function), image, folder / function.__name__)
    with static_mode():
        x = paddle.static.data("x", [2, 3])
        paddle.optimizer.SGD().minimize(paddle.nn.Linear(3, 1)(x).mean())
        (folder / "training").mkdir()
        name = "model.pdmodel" if IS_LEGACY else "model.json"
        paddle.save(paddle.static.default_main_program(), str(folder / "training" / name))


def export_first_generation(folder):
    """Operators of Paddle 1, which no function of Paddle 2 writes but old models are full of."""
    run = {"x": reals(2, 3, 4, 2), "m": reals(3, 4), "ids": np.int64([[2], [0]])}
    with static_mode() as executor:
        x, m, ids = (paddle.static.data(name, v.shape, v.dtype) for name, v in run.items())
        block = paddle.static.default_main_program().global_block()

        def op(kind, inputs, **attributes):
            result = block.create_var(dtype="float32")
            block.append_op(type=kind, inputs=inputs, outputs={"Out": result}, attrs=attributes)
            return result

        outputs = [
            op("elementwise_add", {"X": x, "Y": m}, axis=1),
            op("elementwise_sub", {"X": m[:, 0], "Y": x}, axis=1),
            op("mul", {"X": x, "Y": x.reshape([2, 4, 6])}, x_num_col_dims=2, y_num_col_dims=2),
            op("matmul", {"X": m, "Y": m}, transpose_Y=True, alpha=0.5),
            op("lookup_table", {"Ids": ids, "W": m}, padding_idx=0),
            op("expand", {"X": m}, expand_times=[2, 1]),
            op("bilinear_interp", {"X": x}, scale=1.7, align_corners=False, align_mode=0),
            op("nearest_interp", {"X": x}, out_h=7, out_w=3, interp_method="nearest"),
            op("fill_constant_batch_size_like", {"Input": x}, shape=[-1, 5], value=2.0),
            op("shuffle_channel", {"X": x.reshape([1, 6, 4, 2])}, group=2),
            op("mean", {"X": x}),
        ]
        paddle.static.save_inference_model(str(folder / "model"), [x, m, ids], outputs, executor)
    store_runs(folder, [run], execute(folder / "model", [run]))


def export_separate_files(folder):
    """The classifier as Paddle 1 laid a model out: with a file for each parameter."""
    with static_mode() as executor:
        program, _, _ = paddle.static.load_inference_model(
            str(folder / "classifier/model"), executor
        )
        stored = [v for v in program.list_vars() if paddle.static.is_persistable(v)]
        paddle.static.save_vars(executor, str(folder / "separate"), program, stored)


def remove_stacks(path):
    """They name the files of the machine that ran this."""
    from paddle.base.proto.framework_pb2 import ProgramDesc

    program = ProgramDesc.FromString(path.read_bytes())
    for attribute in (a for block in program.blocks for op in block.ops for a in op.attrs):
        if attribute.name == "op_callstack":
            del attribute.strings[:]
    path.write_bytes(program.SerializeToString())


def export_cases(folder):
    for name, case in CASES.items():
        export(case.build, case.specs, case.runs, folder / name)
    export_checkpoints(folder / "checkpoints")
    export_refused(folder)
    if IS_LEGACY:
        export_first_generation(folder / "first_generation")
        export_separate_files(folder)
        for path in folder.rglob("*.pdmodel"):
            remove_stacks(path)


def pack(folder, archive):
    with tarfile.open(archive, "w:xz") as tar:
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            entry = tarfile.TarInfo(str(path.relative_to(folder)))
            entry.size = path.stat().st_size
            with path.open("rb") as content:
                tar.addfile(entry, content)


if __name__ == "__main__":
    target = Path(sys.argv[1])
    if target.suffix == ".xz":
        with tempfile.TemporaryDirectory() as scratch:
            export_cases(Path(scratch))
            pack(Path(scratch), target)
    else:
        export_cases(target)
