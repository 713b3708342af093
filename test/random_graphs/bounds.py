"""Tensors that know how far a right result may lie from them.

A float tensor is a ball: the result in real numbers, and for each element a bound on what rounding
can add, in any order of summation. A bound of 0 asks for equality. Integers, bools, NaNs and
infinities have no bound, so an op that could make one of them depend on rounding is unfit:

    Less(x, y) for x = 1.0 ± 1e-7   is fit where y = 2.0, and unfit where y = 1.0
"""

import functools
import itertools
import math
from dataclasses import dataclass

import ml_dtypes
import numpy as np

BOOL, I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64 = map(np.dtype, "?bBhHiIlLefd")
BF16 = np.dtype(ml_dtypes.bfloat16)
FLOATS, SIGNED, UNSIGNED = (F32, F16, BF16, F64), (I8, I16, I32, I64), (U8, U16, U32, U64)
INTEGERS = SIGNED + UNSIGNED
NUMBERS = FLOATS + INTEGERS
ANYTHING = (*NUMBERS, BOOL)

#: The relative error of one rounding. That of f64 also covers the f64 arithmetic of this file.
UNIT = {F32: 2.0**-24, F16: 2.0**-11, BF16: 2.0**-8, F64: 2.0**-51}
#: The absolute error of an underflow. Ingot's exp flushes results below 2e-38.
TINY = {F32: 2.0**-125, F16: 2.0**-24, BF16: 2.0**-125, F64: 2.0**-1021}
LARGEST = {dtype: float(ml_dtypes.finfo(dtype).max) for dtype in FLOATS}
#: The roundings that a library function may be off by: twice the 1e-6 that Ingot's are held to.
FUNCTION_UNITS = 32


class UnfitError(Exception):
    """These operands would leave the result undefined, or open to rounding. Draw something else."""


def require(condition):
    if not condition:
        raise UnfitError


def working(dtype):
    """The type that sums and functions are computed in."""
    return F64 if dtype == F64 else F32


def finite(array):
    return np.where(np.isfinite(array), array, 0)


def same(a, b):
    return (a == b) | ((a != a) & (b != b))


@dataclass(frozen=True, eq=False)
class Tensor:
    dtype: np.dtype
    #: f64 for floats, and otherwise of `dtype`.
    value: np.ndarray
    #: None where every element is exact.
    error: np.ndarray | None = None

    @staticmethod
    def exact(array):
        array = np.asarray(array)
        return Tensor(array.dtype, array.astype(F64) if array.dtype in FLOATS else array)

    @staticmethod
    def within(dtype, value, error):
        value = np.asarray(value)
        error = np.where(np.isfinite(value), error, 0.0)
        require(np.isfinite(error).all())
        return Tensor(dtype, value, error if error.any() else None)

    shape = property(lambda self: self.value.shape)
    array = property(lambda self: self.value.astype(self.dtype))
    bound = property(lambda self: np.zeros(self.shape) if self.error is None else self.error)

    def ends(self):
        if self.error is None:
            return [self.value]
        return [self.value - self.error, self.value + self.error]

    def sign_is_open(self):
        return self.error is not None and (abs(self.value) <= self.error)[self.error > 0].any()

    def like(self, other):
        """A tensor as it is, and a number as an op would hold it."""
        if isinstance(other, Tensor):
            return other
        if self.dtype not in FLOATS:
            return Tensor.exact(np.array(other, self.dtype))
        return rounded(self.dtype, np.float64(other))

    def to(self, dtype):
        """From float to float."""
        if dtype in (self.dtype, working(self.dtype), F64):
            return Tensor(dtype, self.value, self.error)
        return rounded(dtype, self.value, self.bound)

    def __add__(self, other):
        # An error relative to the terms lets constants be gathered, as in (x + a) + b.
        return pointwise(np.add, self, self.like(other), scale=lambda a, b: abs(a) + abs(b))

    def __sub__(self, other):
        return pointwise(np.subtract, self, self.like(other), scale=lambda a, b: abs(a) + abs(b))

    def __mul__(self, other):
        return pointwise(np.multiply, self, self.like(other))

    def __truediv__(self, other):
        other = self.like(other)
        require(not other.sign_is_open())
        return pointwise(np.divide, self, other)


def rounded(dtype, value, error=0.0, scale=None):
    """A result that is rounded to `dtype`. What is exact and fits the type stays exact."""
    size = finite(abs(value))
    # Whether something overflows depends on where a rewrite rounds.
    require((size + finite(error) <= LARGEST[dtype]).all())
    rounding = UNIT[dtype] * ((size if scale is None else finite(scale)) + error) + TINY[dtype]
    fits = (error == 0) & (value.astype(F32 if dtype == F64 else dtype).astype(F64) == value)
    return Tensor.within(dtype, value, np.where(fits, 0, error + rounding))


def spread(function, *operands):
    """A function's value, and how far its operands' errors move it. It is locally monotonic."""
    value = np.asarray(function(*(x.value for x in operands)))
    error = np.zeros(value.shape)
    if any(x.error is not None for x in operands):
        for corner in itertools.product(*(x.ends() for x in operands)):
            other = function(*corner)
            require(((np.isfinite(value) & np.isfinite(other)) | same(value, other)).all())
            error = np.maximum(error, finite(abs(other - value)))
    return value, error


def pointwise(function, *operands, scale=None):
    """One correctly rounded operation."""
    dtype = operands[0].dtype
    if dtype not in FLOATS:
        return Tensor.exact(function(*(x.value for x in operands)))
    scale = scale and scale(*(x.value for x in operands))
    return rounded(dtype, *spread(function, *operands), scale)


def approximated(function, *operands, scale=None):
    """A library function. `scale` is what its error is relative to, if more than its result."""
    dtype = operands[0].dtype
    value, error = spread(function, *operands)
    size = abs(value) + (scale(*(x.value for x in operands)) if scale else 0)
    own = FUNCTION_UNITS * UNIT[working(dtype)] * finite(size) + TINY[working(dtype)]
    return rounded(dtype, value, error + own)


def chosen(function, *operands):
    """A monotonic function whose results are among its operands, such as a maximum."""
    if operands[0].dtype not in FLOATS:
        return Tensor.exact(function(*(x.value for x in operands)))
    return Tensor.within(operands[0].dtype, *spread(function, *operands))


def stepwise(function, *operands):
    """The result of a monotonic function with steps, if no operand's error reaches over one."""
    value = np.asarray(function(*(x.value for x in operands)))
    if any(x.error is not None for x in operands):
        for corner in itertools.product(*(x.ends() for x in operands)):
            require(same(value, function(*corner)).all())
    return value


def moved(function, *operands):
    """An op that only places elements, and zeros."""
    dtype, value = operands[0].dtype, np.asarray(function(*(x.value for x in operands)))
    if all(x.error is None for x in operands):
        return Tensor(dtype, value if dtype in FLOATS else value.astype(dtype))
    return Tensor.within(dtype, value, function(*(x.bound for x in operands)))


def _granule(array):
    """The largest power of two that divides every finite element."""
    fractions, exponents = np.frexp(array[np.isfinite(array) & (array != 0)])
    digits = (fractions * 2.0**53).astype(I64)
    return np.ldexp((digits & -digits).astype(F64), exponents - 53).min(initial=1.0)


def summed(function, *operands, terms, reordered=False):
    """Sums of up to `terms` products, with a factor from each operand, rounded once.

    They are exact if every partial sum fits 24 bits, unless factors may be `reordered` into them.
    """
    dtype = operands[0].dtype
    value = np.asarray(function(*(x.value for x in operands)))
    if dtype not in FLOATS:
        return Tensor(dtype, value.astype(dtype))
    if len(operands) > 1 and any(np.isinf(x.value).any() for x in operands):
        require(not any(x.sign_is_open() for x in operands))
    sizes = [abs(finite(x.value)) for x in operands]
    size = least = np.asarray(function(*sizes))
    if any(x.error is not None for x in operands):
        size = function(*(own + x.bound for own, x in zip(sizes, operands, strict=True)))
    elif not reordered:
        granule = math.prod(_granule(own) for own in sizes)
        if granule > 2.0**-100 and size.max(initial=0) < 2.0**24 * granule:
            return rounded(dtype, value)
    require((size < LARGEST[working(dtype)]).all())
    own = (terms + 2) * (UNIT[working(dtype)] * size + TINY[working(dtype)])
    return rounded(dtype, value, abs(size - least) + own)


def multiplied(function, x, terms, dtype=None):
    """Products of up to `terms` elements, each partial one rounded to `dtype`."""
    value = np.asarray(function(x.value))
    if x.dtype not in FLOATS:
        return Tensor(x.dtype, value.astype(x.dtype))
    dtype = dtype or working(x.dtype)
    sizes = np.where(np.isfinite(x.value), abs(x.value), 1)
    # No order may overflow or underflow on the way.
    require(not x.sign_is_open() and (function(np.maximum(sizes, 1)) < LARGEST[dtype] / 2).all())
    least = function(np.where(sizes == 0, 1, np.minimum(sizes, 1)))
    require((least > TINY[dtype] / UNIT[dtype]).all())
    size = function(sizes + x.bound)
    return rounded(x.dtype, value, size - function(sizes) + terms * UNIT[dtype] * size)


def total(x, axes, keepdims=True):
    count = math.prod(x.shape[axis] for axis in axes)
    return summed(functools.partial(np.sum, axis=tuple(axes), keepdims=keepdims), x, terms=count)


def mean(x, axes, keepdims=True):
    count = math.prod(x.shape[axis] for axis in axes)
    wide = total(x.to(working(x.dtype)), axes, keepdims)
    return (wide * (1 / count if count else math.nan)).to(x.dtype)
