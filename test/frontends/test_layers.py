"""Attention, recurrent layers, optimizers, sequences and ONNX Runtime's own operators."""

import numpy as np
import pytest
from onnx import TensorProto

from test.context import Context
from test.frontends.onnx_cases import (
    Dynamic,
    Fixed,
    Graph,
    Suites,
    agrees,
    check,
    f32,
    floats,
    i64,
    op,
    run_reference,
)
from test.harness import Module, call, write_model

INF = np.inf
SUITES = Suites()


def noise(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def i32(values):
    return np.array(values, np.int32)


def contrib(name, *inputs, **attributes):
    return op(f"com.microsoft.{name}", *inputs, **attributes)


def weigh(scores, values):
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ values


Q, K, V = noise(1, 2, 4, 3, 8), noise(2, 2, 2, 5, 8), noise(3, 2, 2, 5, 6)
PAST_K, PAST_V = noise(4, 2, 2, 4, 8), noise(5, 2, 2, 4, 6)
SCORES = Q @ K.repeat(2, 1).swapaxes(2, 3) / np.sqrt(8)
COS, SIN = noise(6, 12, 8), noise(7, 12, 8)
POSITIONS = i64([[0, 5, 2], [11, 3, 3]])


@SUITES.add(opset=24)
def attention():
    yield op("Attention", Q, K, V)
    yield op("Attention", Q, K, V, noise(8, 2, 4, 3, 5), scale=0.2, is_causal=1)
    yield op("Attention", Q, K[:, :1], V[:, :1], floats(3, 5) > -1)
    yield op("Attention", Q, K, V, softcap=1.5)
    yield op("Attention", Q, K, V, None, None, None, i64([5, 2]))
    joined = floats(2, 3, 32), floats(2, 5, 16), floats(2, 5, 12)
    yield op("Attention", *joined, q_num_heads=4, kv_num_heads=2)
    past = Dynamic(PAST_K, [2, 2, "past", 8]), Dynamic(PAST_V, [2, 2, "past", 6])
    new = Dynamic(Q, ["batch", 4, "new", 8]), K[:, :, :3], V[:, :, :3]
    mask = Dynamic(floats(3, 7), ["new", "total"])
    for mode in (0, 3):
        yield op("Attention", *new, mask, *past, is_causal=1, qk_matmul_output_mode=mode, outputs=4)
    yield op("Attention", Dynamic(Q, [2, 4, 3, "depth"]), K, V)
    yield op("Attention", *(x.astype(np.float16) for x in (Q, K, V)))

    values, bias = V.repeat(2, 1), floats(3, 5)
    yield op("Attention", Q, K, V, softmax_precision=TensorProto.DOUBLE).gives(
        weigh(SCORES, values)
    )
    short = weigh(SCORES[..., :2] + bias[:, :2], values[:, :, :2])
    yield op("Attention", Q, K, V, bias[:, :2]).gives(short)
    capped = 2 * np.tanh((SCORES + bias) / 2)
    for mode, scores in [(1, SCORES + bias), (2, capped)]:
        node = op("Attention", Q, K, V, bias, softcap=2.0, qk_matmul_output_mode=mode, outputs=4)
        yield node.gives(weigh(capped, values), K, V, scores)
    # A cap must not bring the future back into sight.
    causal = np.where(np.tri(3, 5), np.tanh(SCORES), -INF)
    yield op("Attention", Q, K, V, softcap=1.0, is_causal=1).gives(weigh(causal, values))


@SUITES.add(opset=23)
def queries_that_see_no_key():
    ones, values = np.ones((1, 1, 2, 2), np.float32), f32([[[[1, 2], [3, 4]]]])
    for mask in (np.array([[True, True], [False, False]]), f32([[0, 0], [-INF, -INF]])):
        for softcap in (0.0, 3.0):
            node = op("Attention", ones, ones, values, mask, softcap=softcap)
            yield node.gives([[[[2, 3], [0, 0]]]])
    late = np.array([[False, True]])
    yield op("Attention", ones, ones, values, late, is_causal=1).gives([[[[0, 0], [3, 4]]]])
    yield op("Attention", ones, ones[:, :, :0], values[:, :, :0]).gives(0 * ones)


@SUITES.add(opset=24)
def rotary():
    x = Dynamic(floats(2, 4, 3, 16), ["batch", 4, "tokens", 16])
    for interleaved in (0, 1):
        yield op("RotaryEmbedding", x, COS, SIN, POSITIONS, interleaved=interleaved)
        part = {"rotary_embedding_dim": 4, "interleaved": interleaved, "num_heads": 2}
        yield op("RotaryEmbedding", floats(2, 3, 16), floats(2, 3, 2), noise(1, 2, 3, 2), **part)
        yield contrib("RotaryEmbedding", x, POSITIONS, COS, SIN, interleaved=interleaved)
        yield contrib("RotaryEmbedding", floats(2, 3, 16), i64([4]), COS[:, :2], SIN[:, :2], **part)
    yield contrib("RotaryEmbedding", floats(2, 3, 32), POSITIONS, COS, SIN)


@SUITES.add(opset=18)
def contrib_attention():
    x, weights, bias = Dynamic(floats(2, 3, 6), ["batch", "n", 6]), floats(6, 24), floats(24)
    raw = i32([[1, 1, 0], [0, 0, 0]])
    for mask in (None, i32([3, 1]), i32([[1, 1, 0], [0, 1, 1]]), i32(floats(2, 3, 3) > -0.7)):
        yield contrib("Attention", x, weights, bias, mask, num_heads=2)
    yield contrib("Attention", floats(2, 3, 6), weights, bias, i32([3, 2, 1, 0]), num_heads=2)
    yield contrib("Attention", x, weights, bias, raw, num_heads=2, mask_filter_value=-2.0)
    yield contrib("Attention", x, weights, bias, num_heads=2, qkv_hidden_sizes=[6, 6, 12])
    yield contrib("Attention", x, weights, bias, None, None, floats(1, 2, 3, 3), num_heads=2)
    past = floats(2, 2, 2, 4, 4)
    causal = {"num_heads": 2, "unidirectional": 1, "outputs": 2}
    yield contrib("Attention", x, weights, bias, None, past, scale=0.3, **causal)

    q, k, v, bias = noise(1, 2, 3, 8), noise(2, 2, 3, 8), noise(3, 2, 3, 8), floats(24)
    yield contrib("MultiHeadAttention", q, floats(2, 5, 8), floats(2, 5, 4), num_heads=2)
    yield contrib("MultiHeadAttention", q, k, v, bias, i32([2, 3]), floats(2, 1, 3, 3), num_heads=2)
    yield contrib("MultiHeadAttention", q, floats(2, 2, 5, 4), noise(1, 2, 2, 5, 4), num_heads=2)
    causal["outputs"] = 3
    yield contrib("MultiHeadAttention", q, k, v, bias, None, None, past[0], past[1], **causal)


def grouped(past, tokens, *more, packed=False, lengths=None, total=None, **attributes):
    parts = [noise(seed, 1, tokens, width) for seed, width in enumerate((64, 32, 32))]
    if packed:
        parts = [np.concatenate(parts, 2), None, None]
    caches = [Dynamic(noise(seed, 1, 2, past, 16), [1, 2, f"past{past}", 16]) for seed in (5, 6)]
    total = total or past + tokens
    inputs = *parts, *caches, i32([lengths or total]) - 1, i32(total), *more
    return contrib(
        "GroupQueryAttention", *inputs, num_heads=4, kv_num_heads=2, outputs=3, **attributes
    )


@SUITES.add(opset=18)
def grouped_queries():
    for past, tokens in [(0, 3), (4, 1), (2, 3)]:
        yield grouped(past, tokens, COS, SIN, do_rotary=1)
    yield grouped(0, 3, COS, SIN, i64([[2, 3, 4]]), do_rotary=1, packed=True)
    yield grouped(4, 1, COS, SIN, i64([[9]]), do_rotary=1, rotary_interleaved=1)
    yield grouped(2, 3, local_window_size=2, scale=0.1)
    yield grouped(2, 3, None, None, None, floats(1, 4, 3, 5), softcap=1.5)
    yield grouped(2, 3, None, None, None, None, floats(4))
    yield grouped(2, 3, smooth_softmax=1)
    yield grouped(0, 3, causal=0)


@SUITES.add(opset=18)
def contrib_layers():
    x, row = Dynamic(floats(2, 3, 8), ["batch", "n", 8]), [noise(seed, 8) for seed in range(3)]
    yield from [contrib(name, x) for name in ("Gelu", "FastGelu", "QuickGelu")]
    yield from [contrib(name, x, row[0]) for name in ("BiasGelu", "FastGelu")]
    yield contrib("QuickGelu", x, alpha=1.0)
    yield contrib("SkipLayerNormalization", x, noise(1, 2, 3, 8), *row, epsilon=0.1)
    yield contrib("SkipLayerNormalization", x, floats(3, 8), row[0])
    yield contrib("SkipSimplifiedLayerNormalization", x, floats(1, 3, 8), *row[:2])
    yield op("SimplifiedLayerNormalization", x, row[0], outputs=2)
    yield op("SimplifiedLayerNormalization", x, floats(3, 8), axis=1, epsilon=0.1)
    yield contrib("FusedMatMul", floats(2, 4, 3), floats(5, 4), transA=1, transB=1, alpha=0.5)
    batched = {"transBatchA": 1, "transBatchB": 1, "transB": 1}
    yield contrib("FusedMatMul", floats(4, 2, 3, 5), floats(6, 2, 3, 5), **batched)
    ids, bits = Dynamic(i32([[4, 0, 2], [1, 1, 3]]), ["batch", "n"]), i32([[1, 1, 0], [1, 0, 0]])
    tables = floats(5, 8), floats(4, 8)
    yield contrib(
        "EmbedLayerNormalization", ids, bits, *tables, floats(2, 8), *row[:2], bits, outputs=3
    )
    places = i32([[3, 0, 1]])
    yield contrib(
        "EmbedLayerNormalization", ids, None, *tables, None, *row[:2], None, places, outputs=2
    )


def layer(name, x, direction="forward", lengths=None, full=True, **attributes):
    gates, count = {"RNN": 1, "GRU": 3, "LSTM": 4}[name], 1 + (direction == "bidirectional")
    inputs = [x, noise(1, count, gates * 5, 3) / 2, noise(2, count, gates * 5, 5) / 2]
    if full:
        inputs += [noise(3, count, gates * 10), lengths, noise(4, count, 2, 5)]
        inputs += [noise(5, count, 2, 5), noise(6, count, 15)] * (name == "LSTM")
    outputs = 3 if name == "LSTM" else 2
    return op(name, *inputs, direction=direction, hidden_size=5, outputs=outputs, **attributes)


@SUITES.add(opset=14)
def recurrent():
    x = Dynamic(floats(4, 2, 3), ["steps", "batch", 3])
    for name in ("RNN", "GRU", "LSTM"):
        yield layer(name, floats(4, 2, 3), full=False)
        yield layer(name, x, "bidirectional", i32([2, 4]))
    yield layer("GRU", x, "reverse", i32([0, 3]), linear_before_reset=1, clip=0.5)
    yield layer("LSTM", x, "reverse", input_forget=1, clip=0.5)
    functions = ["HardSigmoid", "Softsign", "LeakyRelu", "Sigmoid", "ScaledTanh", "Affine"]
    numbers = {"activation_alpha": [0.3, 0.1, 0.8, 0.5], "activation_beta": [0.4, 0.7, 0.2]}
    yield layer("LSTM", x, "bidirectional", activations=functions, **numbers)
    functions, alphas = ["Softplus", "Elu"], [0.5]
    yield layer("RNN", x, "bidirectional", activations=functions, activation_alpha=alphas)
    functions = ["Relu", "ThresholdedRelu"]
    yield layer("RNN", x, "bidirectional", activations=functions, activation_alpha=alphas)


@SUITES.add(opset=14)
def recurrent_sums():
    """With these weights and Relu, an RNN adds up its inputs."""
    one, start = f32([[[1]]]), f32([[[10]], [[20]]])
    x = f32([[[1], [2], [3]], [[4], [5], [6]]])
    node = op("RNN", x, one, one, None, None, start, activations=["Relu"], layout=1, outputs=2)
    yield node.gives((x.cumsum(1) + start)[:, :, None], [[[16]], [[35]]])
    for empty in (floats(0, 1, 1), Dynamic(floats(0, 1, 1), ["steps", 1, 1])):
        node = op("RNN", empty, one, one, None, None, start[:1], direction="reverse", outputs=2)
        yield node.gives(np.zeros((0, 1, 1, 1)), start[:1])


@SUITES.add(opset=18)
def optimizers():
    def step(name, count, *tensors, **attributes):
        name = f"ai.onnx.preview.training.{name}"
        return op(name, f32(0.5), i64(count), *map(f32, tensors), **attributes)

    node = step("Adagrad", 2, [1], [2], [7], norm_coefficient=1.0, decay_factor=0.5, outputs=2)
    yield node.gives([1 - 0.25 * 3 / 4], [16])
    halves = {"alpha": 0.5, "beta": 0.5, "norm_coefficient": 0.0}
    node = step("Momentum", 0, [1], [0, 0], [2], [1, 1], [4], [2, 0], mode="standard", **halves)
    node.outputs = 4
    yield node.gives([-1], [-1, -0.5], [4], [2, 1])
    node = step("Momentum", 1, [1], [2], [4], mode="nesterov", **halves, outputs=2)
    yield node.gives([-0.75], [3])


@SUITES.add(opset=18)
def sequences():
    x, zero, minus_one = Dynamic(floats(5, 2), [5, "n"]), Fixed(i64(0)), Fixed(i64(-1))
    pair = op("SequenceConstruct", x, floats(1, 2))
    yield op("SequenceLength", pair)
    yield op("ConcatFromSequence", op("SequenceInsert", pair, floats(3, 2), minus_one), axis=0)
    yield op("SequenceAt", op("SequenceErase", pair), minus_one)
    yield op("SequenceAt", op("SequenceInsert", op("SequenceEmpty"), x), zero)
    yield op("SequenceAt", op("SplitToSequence", x, Fixed(i64(2))), minus_one)
    yield op("SequenceAt", op("SplitToSequence", x, [1, 4]), minus_one)
    rows = op("SequenceErase", op("SplitToSequence", x, keepdims=0), zero)
    yield op("ConcatFromSequence", rows, axis=-1, new_axis=1)


@pytest.mark.parametrize(
    ("constant_data", "options"),
    [(False, []), (True, []), (False, ["-O0"])],
    ids=["inputs", "constants", "O0"],
)
@pytest.mark.parametrize("name", SUITES)
def test_layers(name, constant_data, options, tmp_path):
    cases, opset = SUITES[name]
    check(list(cases()), opset, tmp_path, constant_data, options)


FAULTS = {
    "spare room": (grouped(6, 1, total=4), "a cache with spare room is not supported"),
    "ragged": (grouped(4, 1, lengths=3), "each of 'seqlens_k' must be"),
    "long sample": (layer("RNN", floats(4, 2, 3), lengths=i32([5, 1])), "'sequence_lens' must lie"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_run_fails_where_a_need_is_unmet(name, tmp_path):
    case, message = FAULTS[name]
    graph = Graph([case], opset=24)
    assert message in Module(graph.model, tmp_path).refuse(graph.feeds)


def caches():
    keys, values = Dynamic(PAST_K, [2, 2, "past", 8]), Dynamic(PAST_V, [2, 2, "past", 6])
    yield op("Attention", Q, K, V, None, keys, values, is_causal=1, outputs=3), [4, 5]
    yield grouped(2, 3, COS, SIN, do_rotary=1), [3, 4]
    both = Dynamic(floats(2, 2, 2, 4, 4), [2, 2, 2, "past", 4])
    inputs = floats(2, 3, 6), floats(6, 24), floats(24), None, both
    yield contrib("Attention", *inputs, num_heads=2, outputs=2), [4]


@pytest.mark.parametrize(("case", "pasts"), list(caches()))
def test_a_cache_is_appended_to_in_place(case, pasts, tmp_path):
    model = Graph([case], opset=23).model
    node, options = model.graph.node[0], []
    for present, past in zip(node.output[1:], pasts, strict=True):
        options += ["--state", f"{present}={node.input[past]}"]
    path = write_model(model, tmp_path)
    ir = call("ingot", "compile", path, "--emit", "graph", "-o", "-", *options).stdout
    assert (ir.count("graph.append"), ir.count("graph.attention")) == (len(pasts), 1)


def test_decoding_from_state_equals_one_prompt(tmp_path):
    def step(x, past, last, total):
        inputs = x, None, None, *past, last, total, COS, SIN
        options = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1, "local_window_size": 4}
        return contrib("GroupQueryAttention", *inputs, outputs=3, **options)

    x = floats(1, 9, 128)
    empty = [Dynamic(floats(1, 2, 0, 16), [1, 2, "past", 16]) for _ in range(2)]
    prompt = step(Dynamic(x, [1, "new", 128]), empty, i32([8]), i32(9))
    graph = Graph([prompt], opset=18)
    node = graph.model.graph.node[0]
    tables = {name: graph.feeds[name] for name in node.input[7:]}
    states = [f"--state={node.output[1 + i]}={node.input[3 + i]}" for i in range(2)]
    parts = []
    with Context(Module(graph.model, tmp_path, *states).path) as model:
        for start, end in [(0, 3), (3, 4), (4, 5), (5, 9)]:
            names = [node.input[i] for i in (0, 5, 6)]
            feeds = dict(zip(names, [x[:, start:end], i32([end - 1]), i32(end)], strict=True))
            parts += model.run(**feeds, **tables)
    assert agrees(np.concatenate(parts, 1), run_reference([prompt], opset=18)[0])
