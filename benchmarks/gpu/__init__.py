"""Packs a bundle that checks and times the CUDA back end on another machine: docs/gpu-bundle.md."""
