"""Small models whose nodes have names, for the tests of profiles and reports."""

import json

import numpy as np
import onnx
from onnx import numpy_helper

from test.harness import CUDA, call

#: A GPU without libdevice, which has no sine.
CUDA_WITH_FALLBACKS = [*CUDA[:2], "--cuda-toolkit", "none"]

#: Names that would end a script, open a comment, break a string, or reorder and hide their
#: neighbours; and how each is shown.
AWKWARD_NAMES = {
    "</script><script>window.ran = 1</script>": None,
    "<!--<script>": None,
    "<img src=x onerror='window.ran = 1'>": None,
    "\"quoted\" 'twice' \\ &amp; ${x} {{data}}": None,
    "卷积 שכבה 🙂": None,
    "__proto__": None,
    "line\u2028break": "line\\u2028break",
    "\u202edesrever": "\\u202edesrever",
    "bell\x07\x1b[31m\nnext": "bell\\x07\\x1b[31m\\x0anext",
    "latin-1 ??": "latin-1 \\xe9\\xff",
    "long" + "g" * 100_000 + "end": None,
}
SHOWN_NAMES = [shown or name for name, shown in AWKWARD_NAMES.items()]


def parse(text, **weights):
    """`weights` gives the shapes of random initializers."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 20]> {text}')
    generator = np.random.default_rng(0)
    for name, shape in weights.items():
        values = generator.uniform(0.01, 0.2, shape) * generator.choice([-1, 1], shape)
        values = np.abs(values) if name == "variance" else values
        model.graph.initializer.append(numpy_helper.from_array(values.astype(np.float32), name))
    return model


def perceptron():
    """Its two hidden layers compute alike, and so share a kernel."""
    model = parse(
        """mlp (float[batch, 64] x) => (float[batch, 16] y) {
            [fc1] a = MatMul(x, w1)
            [act1] b = Tanh(a)
            [fc2] c = MatMul(b, w2)
            [act2] d = Tanh(c)
            [head] y = MatMul(d, w3)
        }""",
        w1=(64, 64),
        w2=(64, 64),
        w3=(64, 16),
    )
    head = model.graph.node[-1]
    trace = 'File "/home/someone/project/net.py", line 42, in forward\n    return self.out(x)'
    head.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=trace)
    head.metadata_props.add(key="pkg.torch.onnx.name_scopes", value="['', 'net.out', 'head']")
    return model


def waves():
    """Two sines between products."""
    return parse(
        """waves (float[32, 256] x) => (float[32, 256] y) {
            [first] a = MatMul(x, w1)
            [sine1] b = Sin(a)
            [second] c = MatMul(b, w2)
            [sine2] y = Sin(c)
        }""",
        w1=(256, 256),
        w2=(256, 256),
    )


def convolutions():
    """An NPU runs all but the running sum."""
    return parse(
        """net (float[1, 8, 16, 16] x) => (float[1, 8, 16, 16] y) {
            [conv1] a = Conv<pads = [1, 1, 1, 1]>(x, w1)
            [relu1] b = Relu(a)
            [conv2] c = Conv<pads = [1, 1, 1, 1]>(b, w2)
            axis = Constant<value = int64 {1}>()
            [running] y = CumSum(c, axis)
        }""",
        w1=(16, 8, 3, 3),
        w2=(8, 16, 3, 3),
    )


def loop():
    return parse(
        """looped (int64 n, float[4, 32] x) => (float[4, 32] y) {
            [before] start = MatMul(x, w)
            go = Constant<value = bool {1}>()
            [repeat] y = Loop(n, go, start) <body = round (int64 i, bool on, float[4, 32] h)
                                                 => (bool still, float[4, 32] next) {
                still = Identity(on)
                [inside] next = MatMul(h, w)
            }>
        }""",
        w=(32, 32),
    )


def write_awkward(path):
    """A product for each awkward name. Protobuf's own API takes only valid UTF-8."""
    count = len(AWKWARD_NAMES)
    nodes = " ".join(f"v{i + 1} = MatMul(v{i}, w{i})" for i in range(count))
    model = parse(
        f"awkward (float[n, 32] v0) => (float[n, 32] v{count}) {{ {nodes} }}",
        **{f"w{i}": (32, 32) for i in range(count)},
    )
    for node, name in zip(model.graph.node, AWKWARD_NAMES, strict=True):
        node.name = name
    model.graph.node[-1].output[0] = model.graph.output[0].name = "</script><b>"
    path.write_bytes(model.SerializeToString().replace(b"latin-1 ??", b"latin-1 \xe9\xff"))
    return path


def random(*shape):
    return np.random.default_rng(1).normal(size=shape).astype(np.float32)


def save_samples(folder, **arrays):
    np.savez(folder / "samples.npz", **arrays)
    return folder / "samples.npz"


def profile(module, feeds, *options):
    """Profiles a `harness.Module` into trace.json beside it. Gives that and the finished run."""
    inputs, trace = module.folder / "in.npz", module.folder / "trace.json"
    np.savez(inputs, **feeds)
    arguments = ["--inputs", inputs, "--profile", trace, *["--simulate"] * module.simulated]
    done = call("ingot-run", "run", module.path, *arguments, *options)
    return json.loads(trace.read_text()), done
