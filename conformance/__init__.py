"""Runs the node tests of the installed onnx package through Ingot's programs."""
