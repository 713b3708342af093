"""A context, for tests that need several calls to share one."""

import numpy as np

import ingot

RunError = ingot.Error


class Context:
    def __init__(self, path, simulated=False):
        self.model = ingot.load(path, simulate=simulated)
        self.context = self.model.context()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        del self.context, self.model

    def reset(self):
        self.context.reset()

    def run(self, **feeds):
        """The outputs, in the model's order and without any nesting."""
        return self.context._run([np.asarray(feeds[info.name]) for info in self.model.inputs])
