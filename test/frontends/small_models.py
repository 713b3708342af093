"""A small CNN and a small transformer, with the layers that quantizers treat specially."""

import numpy as np
import onnx.parser
from onnx import numpy_helper

CNN = """
cnn (float[batch,3,16,16] image) => (float[batch,10] logits, float[batch,10] scores) {
  stem = Conv <pads = [1, 1, 1, 1]> (image, w0, b0)
  active = Relu(stem)
  pooled = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (active)
  spatial = Conv <group = 16, pads = [1, 1, 1, 1]> (pooled, w1, b1)
  leaky = LeakyRelu <alpha = 0.1> (spatial)
  sum = Add(leaky, pooled)
  mean = GlobalAveragePool(sum)
  gate = Sigmoid(mean)
  gated = Mul(sum, gate)
  smooth = AveragePool <kernel_shape = [3, 3], pads = [1, 1, 1, 1], count_include_pad = 1> (gated)
  joined = Concat <axis = 1> (smooth, pooled)
  last = Conv <strides = [2, 2]> (joined, w2)
  flat = Flatten(last)
  logits = Gemm <transB = 1> (flat, w3, b3)
  scores = Softmax(logits)
}
"""
CNN_WEIGHTS = {
    "w0": (16, 3, 3, 3),
    "b0": (16,),
    "w1": (16, 1, 3, 3),
    "b1": (16,),
    "w2": (8, 32, 1, 1),
    "w3": (10, 128),
    "b3": (10,),
}

TRANSFORMER = """
transformer (int64[batch,seq] ids) => (float[batch,seq,64] hidden)
<int64[4] heads = {0, 0, 2, 32}, int64[3] merged = {0, 0, 64}, float step = {0.177}> {
  embedded = Gather(table, ids)
  x = LayerNormalization(embedded, gain, shift)
  q = MatMul(x, wq)
  k = MatMul(x, wk)
  v = MatMul(x, wv)
  q_heads = Reshape(q, heads)
  k_heads = Reshape(k, heads)
  v_heads = Reshape(v, heads)
  queries = Transpose <perm = [0, 2, 1, 3]> (q_heads)
  keys = Transpose <perm = [0, 2, 3, 1]> (k_heads)
  values = Transpose <perm = [0, 2, 1, 3]> (v_heads)
  products = MatMul(queries, keys)
  scores = Mul(products, step)
  weights = Softmax(scores)
  mixed = MatMul(weights, values)
  tokens = Transpose <perm = [0, 2, 1, 3]> (mixed)
  attended = Reshape(tokens, merged)
  y = Add(attended, x)
  wide = MatMul(y, up)
  biased = Add(wide, up_bias)
  active = Relu(biased)
  narrow = MatMul(active, down)
  hidden = Add(narrow, y)
}
"""
# The depth of `down` is no multiple of a block.
TRANSFORMER_WEIGHTS = {
    "table": (50, 64),
    "gain": (64,),
    "shift": (64,),
    "wq": (64, 64),
    "wk": (64, 64),
    "wv": (64, 64),
    "up": (64, 80),
    "up_bias": (80,),
    "down": (80, 64),
}


def _build(text, shapes, opset):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]>{text}')
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        values = random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
        model.graph.initializer.append(numpy_helper.from_array(values.astype(np.float32), name))
    for node in model.graph.node:
        node.name = f"/{node.output[0]}"
    return model


def cnn(opset=17):
    """The model, and a function from a seed to inputs."""

    def sample(seed):
        return {"image": np.random.default_rng(seed).standard_normal((2, 3, 16, 16), np.float32)}

    return _build(CNN, CNN_WEIGHTS, opset), sample


def transformer(opset=17):
    def sample(seed):
        return {"ids": np.random.default_rng(seed).integers(0, 50, (2, 12))}

    return _build(TRANSFORMER, TRANSFORMER_WEIGHTS, opset), sample


def sqnr(actual, expected):
    """In dB."""
    noise = np.sum(np.square(actual - expected, dtype=np.float64))
    return 10 * np.log10(np.sum(np.square(expected, dtype=np.float64)) / max(noise, 1e-300))
