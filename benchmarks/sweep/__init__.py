"""Takes many PyTorch architectures through a .pt2 file, and compares them with eager PyTorch."""
