"""Exports PyTorch models, compiles them, and compares them with what eager PyTorch gives."""

import copy
import json

import numpy as np
import pytest
import torch
from torch.utils import _pytree as pytree

from test.context import Context
from test.harness import call

AUTO = torch.export.Dim.AUTO
#: Runs a test on the plain and on the decomposed form.
both_forms = pytest.mark.parametrize("decomposed", [False, True], ids=["plain", "decomposed"])


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def ramp(*shape):
    return torch.arange(float(np.prod(shape))).reshape(shape) - 3


def cloned(tree):
    return pytree.tree_map_only(torch.Tensor, torch.clone, tree)


def as_module(model):
    return model if isinstance(model, torch.nn.Module) else Function(model)


def export(folder, model, *args, kwargs=None, dynamic=None, decomposed=False, strict=False):
    """The path of the archive."""
    model = copy.deepcopy(as_module(model))
    program = torch.export.export(
        model, cloned(args), cloned(kwargs), dynamic_shapes=dynamic, strict=strict
    )
    path = folder / "model.pt2"
    torch.export.save(program.run_decompositions() if decomposed else program, path)
    return path


def refusal(path, *options):
    """The messages of a compilation that must fail."""
    return call("ingot", "compile", path, "-o", path.with_suffix(".no"), *options, status=1).stderr


def numeric_leaves(tree):
    return [x for x in pytree.tree_leaves(tree) if x is not None and not isinstance(x, str)]


def assert_same(got, wanted, names):
    for name, ours, theirs in zip(names, got, wanted, strict=True):
        theirs = theirs.detach().numpy() if torch.is_tensor(theirs) else np.asarray(theirs)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), name
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6, err_msg=name)


class Compiled:
    """A model with one context, and the eager model that must keep step with it."""

    def __init__(self, folder, model, *args, options=(), **how):
        self.eager = copy.deepcopy(as_module(model))
        self.source, path = export(folder, model, *args, **how), folder / "model.ingot"
        call("ingot", "compile", self.source, "-o", path, *options)
        self.summary = json.loads(call("ingot", "inspect", path, "--json").stdout)
        self.inputs = [port["name"] for port in self.summary["inputs"]]
        self.outputs = [port["name"] for port in self.summary["outputs"]]
        self.context = Context(path)

    def run(self, *values):
        return self.context.run(**dict(zip(self.inputs, values, strict=True)))

    def check(self, *args):
        """For a model all of whose arguments are inputs. Those that it changes are compared too."""
        got, args = self.run(*pytree.tree_leaves(args)), cloned(args)
        wanted = numeric_leaves(self.eager(*args))
        after = dict(zip(self.inputs, pytree.tree_leaves(args), strict=True))
        wanted += [after[name] for name, _ in self.summary["structure"].get("mutates", [])]
        assert_same(got, wanted, self.outputs)
