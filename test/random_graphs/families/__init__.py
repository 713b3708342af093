"""One family of operators a file: the rules that evaluate them, and the steps that draw them."""

from . import (  # noqa: F401
    attention,
    control,
    elementwise,
    indexing,
    norms,
    products,
    quantized,
    reductions,
    views,
    windows,
)
