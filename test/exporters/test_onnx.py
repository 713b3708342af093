"""`--emit onnx` writes valid models, which compute in ONNX Runtime what their sources do."""

from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

from conformance.cases import load_case
from conformance.runner import run_case
from test.frontends import (
    test_images,
    test_layers,
    test_numerics,
    test_operators,
    test_quantized,
    test_run_time_shapes,
)
from test.frontends.onnx_cases import Dynamic, Fixed, Graph, check, floats, op, run_in_onnxruntime
from test.frontends.small_models import cnn, sqnr, transformer
from test.harness import call, compile_and_run, export


def load_export(model, folder, *options):
    exported = onnx.load(export(model, folder, *options))
    onnx.checker.check_model(exported, full_check=True)
    assert [opset.domain for opset in exported.opset_import] == [""]
    return exported


def export_and_run(model, feeds, folder, *options):
    exported = load_export(model, folder, *options)
    names = [output.name for output in exported.graph.output]
    return dict(zip(names, run_in_onnxruntime(exported, feeds), strict=True))


def operators(model):
    return Counter(node.op_type for node in model.graph.node)


def opset(model):
    return model.opset_import[0].version


FAMILIES = (
    test_images,
    test_layers,
    test_numerics,
    test_operators,
    test_quantized,
    test_run_time_shapes,
)
SUITES = {
    f"{family.__name__.rpartition('.test_')[2]}-{name}": suite
    for family in FAMILIES
    for name, suite in family.SUITES.items()
}


def is_beyond_onnxruntime(case):
    """It passes over NaN when it seeks an extreme, and raises integers to a power in doubles."""
    if case.type.startswith("Arg"):
        return np.isnan(getattr(case.inputs[0], "array", case.inputs[0])).any()
    return case.type == "Pow" and bool(case.expected) and abs(case.expected[0]).max() > 2**53


def may_saturate(case):
    """Without VNNI, ONNX Runtime clamps the sum of two products of uint8 and int8 to 16 bits."""
    types = [getattr(x, "array", x).dtype for x in case.inputs[:2] if case.type == "MatMulInteger"]
    return types == [np.uint8, np.int8]


def export_and_evaluate(model, feeds, folder):
    evaluator = ReferenceEvaluator(load_export(model, folder))
    return dict(zip(evaluator.output_names, evaluator.run(None, feeds), strict=True))


@pytest.mark.parametrize("name", SUITES)
def test_the_importers_cases(name, tmp_path):
    cases, version = SUITES[name]
    runners = {}
    for case in cases():
        if not is_beyond_onnxruntime(case):
            runner = export_and_evaluate if may_saturate(case) else export_and_run
            runners.setdefault(runner, []).append(case)
    for runner, own in runners.items():
        check(own, version, tmp_path, False, [], runner)


#: What those leave out: control flow, sizes from data, and the rarer types.
NODE_TESTS = """if loop11 scan9_sum range_int32_type_negative_delta_expanded nonzero_example
    nonmaxsuppression_two_batches top_k_same_values bitshift_right_uint8 bitwise_not_3d max_int8
    maxpool_2d_ceil_output_size_reduce_by_one maxpool_2d_uint8 averagepool_2d_dilations
    bitcast_float32_to_int32 cumprod_1d mod_mixed_sign_int16
    tfidfvectorizer_tf_only_bigrams_skip0"""


@pytest.mark.parametrize("name", NODE_TESTS.split())
def test_node_tests(name):
    result = run_case(load_case(name), ["--emit", "onnx"])
    assert result.outcome.passes, result.detail


@pytest.mark.parametrize(("build", "version"), [(cnn, 13), (transformer, 17)])
def test_layers_stay_whole_and_keep_their_names(build, version, tmp_path):
    model, sample = build()
    exported = load_export(model, tmp_path)
    assert opset(exported) == version
    assert operators(exported) == Counter(
        node.op_type.replace("Flatten", "Reshape") for node in model.graph.node
    )
    layers = {"Conv", "Gemm", "LayerNormalization", "Relu"}
    names = [{n.name for n in m.graph.node if n.op_type in layers} for m in (exported, model)]
    assert names[0] == names[1]
    assert (exported.graph.input, exported.graph.output) == (model.graph.input, model.graph.output)
    for feeds in (sample(0), {name: x[:1] for name, x in sample(1).items()}):
        for pair in zip(*(run_in_onnxruntime(m, feeds) for m in (exported, model)), strict=True):
            np.testing.assert_allclose(*pair, atol=1e-5)
    assert export(model, tmp_path).read_bytes() == export(model, tmp_path).read_bytes()


def test_what_importers_take_apart_is_put_together(tmp_path):
    x = Dynamic(floats(2, 3, 4, 5), ["n", 3, "h", 5])
    kept = [op(name, x) for name in ["HardSigmoid", "HardSwish", "Elu", "Softplus", "LeakyRelu"]]
    kept += [op("ArgMax", x, axis=1), op("ArgMin", x, axis=2), op("PRelu", x, floats(3, 1, 1))]
    scales = Fixed(np.float32([1, 1, 2, 3]))
    kept += [op("Resize", x, None, scales), op("Clip", x, *map(Fixed, np.float32([0, 0.5])))]
    check(kept, 18, tmp_path, False, [], export_and_run)
    assert operators(onnx.load(tmp_path / "exported.onnx")) == Counter(case.type for case in kept)


def test_fixed_shapes_leave_no_shape_arithmetic(tmp_path):
    x = Dynamic(floats(2, 6), ["n", "m"])
    model = Graph([op("Reshape", x, op("Shape", op("Transpose", x)))], 18).model
    assert "Shape" in operators(load_export(model, tmp_path))
    fixed = load_export(model, tmp_path, "--dim", "n=2", "--dim", "m=6")
    assert operators(fixed) == {"Reshape": 1}
    assert [dim.dim_value for dim in fixed.graph.output[0].type.tensor_type.shape.dim] == [6, 2]


def test_an_empty_broadcast_is_a_constant(tmp_path):
    graph = Graph([op("Reshape", op("Expand", floats(1, 3), [0, 1]), [-1])], 18)
    [y] = onnxruntime.InferenceSession(export(graph.model, tmp_path)).run(None, graph.feeds)
    assert y.shape == (0,)
    assert "Expand" not in operators(onnx.load(tmp_path / "exported.onnx"))


def test_outputs_that_no_node_computes(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 18]>
        g (float[2] x) => (float[2] x, float[2] copy, float c, float[2] y, float[2] y) {
          copy = Identity(x)
          c = Constant <value_float = 3.0> ()
          y = Neg(x)
        }""")
    feeds = {"x": np.float32([1, 2])}
    ours, theirs = compile_and_run(model, feeds, tmp_path), export_and_run(model, feeds, tmp_path)
    assert list(theirs) == ["x", "copy", "c", "y", "y_4"]
    np.testing.assert_equal(theirs, ours)


@pytest.mark.parametrize("name", test_quantized.QUANTIZED)
def test_models_quantized_elsewhere(name, tmp_path):
    model, source, sample = test_quantized.quantize_with_onnxruntime(name, tmp_path)
    exported, feeds = load_export(source, tmp_path), sample(100)
    actual, expected, exact = (
        run_in_onnxruntime(m, feeds)[0] for m in (exported, onnx.load(source), model)
    )
    assert sqnr(actual, expected) > sqnr(expected, exact) + 15
    nibbles = {TensorProto.INT4, TensorProto.UINT4}
    has_nibbles = any(tensor.data_type in nibbles for tensor in exported.graph.initializer)
    assert has_nibbles == name.endswith(("w4", "nbits", "int4"))


GRID = """
!x = !graph.tensor<f32[2, 3, 4]>
func.func @main(%x: !x {graph.name = "x"},
                %input: !graph.tensor<f32SHAPE> {graph.name = "s"}) -> !x {
  %constant = graph.constant {value = dense<VALUES> : tensor<SIZESf32>} : f32SHAPE
  %z = graph.constant {value = dense<-7> : tensor<si8>} : si8[]
  %q = graph.quantize %x, SCALE, %z {least = -100, most = 27}
      : (f32[2, 3, 4], f32SHAPE, si8[]) -> si8[2, 3, 4]
  %y = graph.dequantize %q, SCALE, %z : (si8[2, 3, 4], f32SHAPE, si8[]) -> f32[2, 3, 4]
  return %y : !x
}"""


@pytest.mark.parametrize("source", ["%input", "%constant"])
@pytest.mark.parametrize("shape", [[], [3, 1], [2, 3, 1], [2, 1, 4]], ids=str)
def test_a_narrow_range_with_any_layout_of_scales(shape, source, tmp_path):
    x, scale = floats(2, 3, 4) * 3, np.asarray(np.abs(floats(*shape)) / 100 + 0.01, np.float32)
    text = GRID.replace("SHAPE", str(shape)).replace("SIZES", "".join(f"{n}x" for n in shape))
    text = text.replace("VALUES", str(scale.tolist())).replace("SCALE", source)
    [y] = export_and_run(text, {"x": x, "s": scale}, tmp_path).values()
    steps = np.rint(x / scale) - 7
    assert steps.min() < -100
    assert steps.max() > 27
    np.testing.assert_array_equal(y, (steps.clip(-100, 27) + 7) * scale)


@pytest.mark.parametrize(
    ("build", "scheme", "version"),
    [
        *((cnn, scheme, 13) for scheme in ["int8", "tensorrt", "snpe"]),
        *((transformer, scheme, 17) for scheme in ["dynamic", "w8"]),
        *((build, "w4,group=16", 21) for build in [cnn, transformer]),
        (cnn, "w8a16", 21),
    ],
)
def test_a_scheme_gives_what_the_compiled_model_does(build, scheme, version, tmp_path):
    model, sample = build()
    options, feeds = ["--quantize", scheme], sample(100)
    if scheme not in ("dynamic", "w8", "w4,group=16"):
        np.savez(tmp_path / "samples.npz", **sample(0))
        options += ["--calibrate", tmp_path / "samples.npz"]
    exported = load_export(model, tmp_path, *options)
    assert opset(exported) == version
    theirs, exact = (run_in_onnxruntime(each, feeds)[0] for each in (exported, model))
    ours = next(iter(compile_and_run(model, feeds, tmp_path, *options).values()))
    assert sqnr(theirs, ours) > sqnr(ours, exact) + 10
    # Its optimizer must take the model too, since that is what makes integer kernels of it.
    fused = onnxruntime.InferenceSession(exported.SerializeToString()).run(None, feeds)[0]
    assert fused.shape == ours.shape


def test_a_narrow_range_needs_no_clip_after_a_relu(tmp_path):
    x, weights = floats(4, 32), Fixed(floats(32, 32))
    model = Graph([op("MatMul", op("Relu", op("MatMul", x, weights)), weights)], 18).model
    np.savez(tmp_path / "samples.npz", x)
    options = ["--quantize", "tensorrt", "--calibrate", tmp_path / "samples.npz"]
    counts = operators(load_export(model, tmp_path, *options))
    assert (counts["QuantizeLinear"], counts["Clip"]) == (2, 1)


def test_a_refusal_leaves_the_earlier_file(tmp_path):
    model = Graph([op("Neg", floats(2))], 18).model
    path = export(model, tmp_path)
    before = path.read_bytes()
    arguments = [tmp_path / "model.onnx", "--emit", "onnx", "-o", path]
    assert "no state" in call("ingot", "compile", *arguments, "--state", "v0=v1", status=1).stderr
    assert path.read_bytes() == before
