"""Random ONNX graphs, whose results on every path must agree. See docs/random-graphs.md."""
