"""Arithmetic, functions, activations, comparisons, logic and casts."""

import functools
import math

import numpy as np
from onnx import helper
from scipy import special

from ..bounds import (
    ANYTHING,
    BOOL,
    F32,
    F64,
    FLOATS,
    I32,
    I64,
    INTEGERS,
    NUMBERS,
    SIGNED,
    UNSIGNED,
    Tensor,
    approximated,
    chosen,
    moved,
    require,
    stepwise,
)
from ..builder import step
from ..graph import RULES, rule

TANH_SCALE, CUBE_SCALE = math.sqrt(2 / math.pi), 0.044715
#: Attributes are f32, and so are their defaults.
HARD_SLOPE, LEAKY_SLOPE = float(np.float32(0.2)), float(np.float32(0.01))


def _function(function, scale=None):
    return lambda x: approximated(function, x, scale=scale)


def _steps(function):
    return lambda *xs: Tensor(xs[0].dtype, stepwise(function, *xs))


def _exact(function):
    return lambda *xs: Tensor.exact(function(*(x.value for x in xs)))


def _chain(function):
    return lambda *xs: functools.reduce(function, xs)


def larger(x, y):
    return chosen(np.maximum, x, x.like(y))


def smaller(x, y):
    return chosen(np.minimum, x, x.like(y))


def sqrt(x):
    return approximated(np.sqrt, x)


def _leaky(x, slope):
    return chosen(lambda v, scaled: np.where(x.value < 0, scaled, v), x, x * slope)


def _sloped(x, slope):
    """Near 0 either side may be taken, and both lie within the error times the steeper slope."""
    y = _leaky(x, slope)
    near = np.where(abs(x.value) <= x.bound, 2 * x.bound * (1 + abs(x.like(slope).value)), 0)
    return Tensor.within(x.dtype, y.value, y.bound + near)


def _hard_sigmoid(x, alpha=HARD_SLOPE, beta=0.5):
    return smaller(larger(x * alpha + beta, 0), 1)


def _elu(x, alpha=1.0):
    return approximated(lambda v: np.where(v < 0, alpha * np.expm1(v), v), x, scale=lambda _: alpha)


def _gelu(x, approximate="none"):
    def function(v):
        if approximate == "none":
            return v / 2 * (1 + special.erf(v / math.sqrt(2)))
        return v / 2 * (1 + np.tanh(TANH_SCALE * (v + CUBE_SCALE * v**3)))

    return approximated(function, x, scale=abs)


def _softplus(v):
    return np.logaddexp(v, 0)


#: The types, and the rule.
UNARY = {
    "Abs": (NUMBERS, lambda x: moved(abs, x)),
    "Neg": (FLOATS + SIGNED, lambda x: chosen(np.negative, x)),
    "Sign": (NUMBERS, _steps(np.sign)),
    "Ceil": (FLOATS, _steps(np.ceil)),
    "Floor": (FLOATS, _steps(np.floor)),
    "Round": (FLOATS, _steps(np.rint)),
    "Not": ((BOOL,), _exact(np.logical_not)),
    "BitwiseNot": (INTEGERS, _exact(np.invert)),
    "IsNaN": (FLOATS, _exact(np.isnan)),
    "IsInf": (FLOATS, _exact(np.isinf)),
    "Identity": (ANYTHING, lambda x: x),
    "Exp": (FLOATS, _function(np.exp)),
    "Log": (FLOATS, _function(np.log)),
    "Sqrt": (FLOATS, sqrt),
    "Sin": (FLOATS, _function(np.sin)),
    "Cos": (FLOATS, _function(np.cos)),
    "Erf": (FLOATS, _function(special.erf)),
    "Tanh": (FLOATS, _function(np.tanh)),
}
RARE = {
    name: (FLOATS, _function(getattr(np, name.lower())))
    for name in ["Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh"]
}
ACTIVATIONS = {
    "Relu": (FLOATS + SIGNED, lambda x: larger(x, 0)),
    "Sigmoid": (FLOATS, _function(special.expit)),
    "LeakyRelu": (FLOATS, lambda x, alpha=LEAKY_SLOPE: _sloped(x, alpha)),
    "HardSigmoid": (FLOATS, _hard_sigmoid),
    "HardSwish": (FLOATS, lambda x: x * _hard_sigmoid(x, 1 / 6)),
    "Swish": (FLOATS, lambda x: x * approximated(special.expit, x)),
    "Softsign": (FLOATS, lambda x: x / (moved(abs, x) + 1)),
    "Softplus": (FLOATS, _function(_softplus)),
    "Mish": (FLOATS, _function(lambda v: v * np.tanh(_softplus(v)), scale=abs)),
    "Elu": (FLOATS, _elu),
    "Gelu": (FLOATS, _gelu),
}
ATTRIBUTES = {
    "Elu": {"alpha": [0.5, 2.0]},
    "Gelu": {"approximate": ["tanh"]},
    "HardSigmoid": {"alpha": [0.25, -0.5], "beta": [0.75]},
    "LeakyRelu": {"alpha": [0.125, -0.5, 2.0]},
}


def _compare(function):
    def evaluate(a, b):
        # Between two ends that both differ from a number, that number may still lie.
        stepwise(np.less, a, b)
        stepwise(np.greater, a, b)
        return Tensor.exact(function(a.value, b.value))

    return evaluate


def _shift(a, count, direction):
    return _exact(np.left_shift if direction == "LEFT" else np.right_shift)(a, count)


ARITHMETIC = {
    "Add": (NUMBERS, Tensor.__add__),
    "Sub": (NUMBERS, Tensor.__sub__),
    "Mul": (NUMBERS, Tensor.__mul__),
}
BINARY = {
    "Equal": (ANYTHING, _compare(np.equal)),
    "Less": (NUMBERS, _compare(np.less)),
    "LessOrEqual": (NUMBERS, _compare(np.less_equal)),
    "Greater": (NUMBERS, _compare(np.greater)),
    "GreaterOrEqual": (NUMBERS, _compare(np.greater_equal)),
    "And": ((BOOL,), _exact(np.logical_and)),
    "Or": ((BOOL,), _exact(np.logical_or)),
    "Xor": ((BOOL,), _exact(np.logical_xor)),
    "BitwiseAnd": (INTEGERS, _exact(np.bitwise_and)),
    "BitwiseOr": (INTEGERS, _exact(np.bitwise_or)),
    "BitwiseXor": (INTEGERS, _exact(np.bitwise_xor)),
}
VARIADIC = {
    "Max": (NUMBERS, _chain(larger)),
    "Min": (NUMBERS, _chain(smaller)),
    "Sum": (FLOATS, _chain(Tensor.__add__)),
    "Mean": (FLOATS, lambda *xs: _chain(Tensor.__add__)(*xs) * (1 / len(xs))),
}
for table in UNARY, RARE, ACTIVATIONS, ARITHMETIC, BINARY, VARIADIC:
    RULES.update({name: evaluate for name, (_, evaluate) in table.items()})
RULES.update(BitShift=_shift, PRelu=_sloped)


def _check_divisor(a, b):
    """The first fails the run, and the second traps in ONNX Runtime."""
    require(b.value.all())
    require(
        a.dtype not in SIGNED or not ((a.value == np.iinfo(a.dtype).min) & (b.value == -1)).any()
    )


@rule("Div")
def _divide(a, b):
    if a.dtype in FLOATS:
        return a / b
    _check_divisor(a, b)
    return Tensor.exact((a.value - np.fmod(a.value, b.value)) // b.value)


@rule("Mod")
def _remainder(a, b, fmod=0):
    require(a.error is None and b.error is None)
    if a.dtype in INTEGERS:
        _check_divisor(a, b)
    return Tensor(a.dtype, np.asarray((np.fmod if fmod else np.mod)(a.value, b.value)))


@rule("Pow")
def _power(base, exponent):
    if base.dtype in INTEGERS:
        # ONNX Runtime takes these through f64.
        require((abs(base.value.astype(F64)) ** exponent.value < 2**31).all())
        return Tensor.exact(np.power(base.value, exponent.value.astype(base.dtype)))
    if not exponent.value.size or not np.isin(exponent.value, (2, 3)).all():
        require(not base.sign_is_open())
        return approximated(np.power, base, exponent)
    # These may become products, which are rounded twice.
    y = approximated(np.power, base, exponent)
    return Tensor.within(y.dtype, y.value, 2 * y.bound)


@rule("Clip")
def _clip(x, least, most):
    x = larger(x, least) if least else x
    return smaller(x, most) if most else x


@rule("Where")
def _where(condition, a, b):
    return moved(functools.partial(np.where, condition.value), a, b)


def _saturate(array, dtype):
    limits, array = np.iinfo(dtype), np.trunc(np.nan_to_num(array))
    inside = np.where((array > limits.min) & (array < limits.max), array, 0).astype(dtype)
    inside = np.where(array <= limits.min, dtype.type(limits.min), inside)
    return np.where(array >= limits.max, dtype.type(limits.max), inside)


@rule("Cast")
def _cast(x, to):
    dtype = helper.tensor_dtype_to_np_dtype(to)
    if x.dtype in FLOATS and dtype in INTEGERS:
        return Tensor.exact(stepwise(lambda v: _saturate(v, dtype), x))
    if dtype == BOOL:
        require(not x.sign_is_open())
    elif x.error is not None:
        return x.to(dtype)
    elif dtype in FLOATS and dtype.itemsize < 8:
        # Implementations may round twice, by way of a wider float, or once.
        wide = x.value.astype(F64)
        if dtype.itemsize == 2 and not np.array_equal(wide, wide.astype(F32), equal_nan=True):
            return Tensor(F64, wide).to(dtype)
        if dtype.itemsize == 2:
            return Tensor.exact(wide.astype(F32).astype(dtype))
    return Tensor.exact(x.value.astype(dtype))


@rule("BitCast")
def _bitcast(x, to):
    y = x.array.view(helper.tensor_dtype_to_np_dtype(to))
    # The payload of a NaN is open.
    require(x.error is None and (x.value == x.value).all() and (y == y).all())
    return Tensor.exact(y)


def cast(g, x, dtype):
    saturates = False
    if x.dtype in FLOATS and dtype in INTEGERS:
        limits = np.iinfo(dtype)
        saturates = not x.everywhere(lambda v: (v > limits.min - 1) & (v < limits.max))
        require(not saturates or g.chance(0.2))
    return g.op("Cast", x, to=helper.np_dtype_to_tensor_dtype(dtype), unspecified=saturates)


def _entry(g, table):
    name = g.choice(*table)
    return name, g.pick(table[name][0])


def apply(g, name, x):
    options = ATTRIBUTES.get(name, {})
    attributes = {key: g.choice(None, *values) for key, values in options.items()}
    # ONNX's formula has real constants, and the function that both judges expand has them in f32.
    is_open = x.dtype == F64 and attributes.get("approximate") == "tanh"
    return g.op(name, x, unspecified=is_open, **attributes)


def has_signed_zeros(x):
    """Whether `x` has a zero whose sign an op was free to choose."""
    return x.kind == "result" and not x.everywhere(lambda v: v != 0)


@step(10)
def unary(g):
    name, x = _entry(g, UNARY if g.chance(0.85) else RARE)
    if name in ("Log", "Sqrt") and g.chance(0.8):
        x = g.op("Abs", x)
    return g.op(name, x)


@step(8)
def activation(g):
    return apply(g, *_entry(g, ACTIVATIONS))


@step(10)
def arithmetic(g):
    name, x = _entry(g, ARITHMETIC)
    return g.either_order(name, x, g.partner(x))


@step(7)
def comparison_or_logic(g):
    name, x = _entry(g, BINARY)
    return g.either_order(name, x, g.partner(x))


@step(3)
def variadic(g):
    name, x = _entry(g, VARIADIC)
    more = [g.partner(x, may_widen=False) for _ in range(g.choice(0, 0, 1, 2))]
    return g.op(name, *g.some([x, g.partner(x)], 2), *more)


@step(4)
def division(g):
    x = g.pick(NUMBERS)
    shape = g.narrowed(x.shape)

    def nonzero(_, own):
        array = g.data(x.dtype, own, g.has_specials)
        return np.where(array == 0, x.dtype.type(3), array)

    a, b = g.choice((x, g.leaf(shape, nonzero)), (x, g.partner(x)), (g.partner(x), x))
    require(not has_signed_zeros(b))
    if g.chance(0.3):
        return g.op("Mod", a, b, fmod=1 if x.dtype in FLOATS else g.choice(0, 1))
    return g.op("Div", a, b)


@step(2)
def power(g):
    x = g.pick((*FLOATS, I32, I64))
    if x.dtype in INTEGERS:
        draw = lambda _, own: g.numpy.integers(0, 4, own, x.dtype)  # noqa: E731
        return g.op("Pow", x, g.leaf(g.narrowed(x.shape), draw))
    uniform = g.constant(g.choice(2, 3, 2, 3, 0.5, 1, 0, -1, 4, 2.5), x.dtype)
    exponent = g.choice(uniform, uniform, g.partner(x))
    require(not has_signed_zeros(x) or exponent.everywhere(lambda v: v >= 0))
    return g.op("Pow", x, exponent)


@step(4)
def shift(g):
    x = g.pick(UNSIGNED)
    draw = lambda _, own: g.numpy.integers(0, 8 * x.dtype.itemsize, own, x.dtype)  # noqa: E731
    counts = g.leaf(g.narrowed(x.shape), draw)
    return g.op("BitShift", x, counts, direction=g.choice("LEFT", "RIGHT"))


@step(2)
def clip(g):
    x = g.pick(NUMBERS)
    least, most = (g.weights(x.dtype, ()) if g.chance(0.8) else None for _ in range(2))
    return g.op("Clip", x, least, most)


@step(1)
def parametric_relu(g):
    x = g.pick(FLOATS)
    return g.op("PRelu", x, g.weights(x.dtype, g.narrowed(x.shape)))


@step(4)
def select(g):
    x = g.pick()
    if x.dtype == BOOL and g.chance(0.8):
        dtype = g.dtype()
        return g.op("Where", x, g.partner(x, dtype), g.partner(x, dtype, may_widen=False))
    return g.op("Where", g.partner(x, BOOL, may_widen=False), *g.some([x, g.partner(x)], 2))


@step(7)
def conversion(g):
    x = g.pick()
    y = cast(g, x, g.choice(g.dtype(), g.choice(*ANYTHING)))
    # Only some round trips change nothing.
    return cast(g, y, x.dtype) if g.chance(0.2) else y


@step(1)
def reinterpretation(g):
    x = g.pick(NUMBERS)
    require(x.dtype in INTEGERS or not has_signed_zeros(x))
    dtype = g.choice(*(dtype for dtype in NUMBERS if dtype.itemsize == x.dtype.itemsize))
    return g.op("BitCast", x, to=helper.np_dtype_to_tensor_dtype(dtype))


class NearMiss:
    """Spoils at most one of a pattern's details, and in half of all patterns none."""

    def __init__(self, g, *details):
        self.g, self.spoiled = g, g.choice(*details) if g.chance(0.5) else None

    def __call__(self, detail, right, *wrong):
        return self.g.choice(*wrong) if detail == self.spoiled else right


def scaled(g, x, factor):
    """As a product or as a quotient, by a constant that may add axes."""
    shape = g.choice((), (), (), (1,), (1,) * (x.rank + 1))
    if g.chance(0.3):
        return g.op("Div", x, g.constant(np.full(shape, 1 / factor), x.dtype))
    return g.either_order("Mul", x, g.constant(np.full(shape, factor), x.dtype))


def spell_gelu(g, x):
    miss = NearMiss(g, "half", "one", "root", "cube", "curve", "gated", "sum")
    if g.chance(0.5):
        inner = scaled(g, x, miss("root", math.sqrt(0.5), 0.7, math.sqrt(2), -math.sqrt(0.5)))
        curve = g.op(miss("curve", "Erf", "Tanh"), inner)
    else:
        cube = g.op("Pow", x, g.constant(miss("cube", 3, 2), x.dtype))
        if g.chance(0.5):
            cube = g.either_order("Mul", x, g.op("Mul", x, x))
        inner = g.either_order("Add", x, scaled(g, cube, miss("cube", CUBE_SCALE, 0.0447, 0.05)))
        inner = scaled(g, inner, miss("root", TANH_SCALE, 0.8))
        curve = g.op(miss("curve", "Tanh", "Erf"), inner)
    one = g.constant(miss("one", 1, 1.001, -1, 0), x.dtype)
    gate = g.either_order(miss("sum", "Add", "Sub"), curve, one)
    half = miss("half", 0.5, 0.501, 2, -0.5)
    if miss("gated", False, True):
        x = g.operand(x.dtype, x.shape)
    match g.between(0, 2):
        case 0:
            return scaled(g, g.either_order("Mul", x, gate), half)
        case 1:
            return g.either_order("Mul", scaled(g, x, half), gate)
    return g.either_order("Mul", x, scaled(g, gate, half))


@step(2)
def spelled_gelu(g):
    return spell_gelu(g, g.pick(FLOATS))


def epilogue(g, y):
    """What follows a product in a model: a bias, a scale, a residual and an activation."""
    if y.dtype not in FLOATS:
        return y
    for name, share in ("Add", 0.4), ("Mul", 0.15):
        if g.chance(share):
            y = g.either_order(name, y, g.operand(y.dtype, g.narrowed(y.shape)))
    return apply(g, g.choice("Relu", g.choice(*ACTIVATIONS)), y) if g.chance(0.3) else y
