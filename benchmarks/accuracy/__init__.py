"""What quantization costs in accuracy, against float and against ONNX Runtime's quantizer."""
