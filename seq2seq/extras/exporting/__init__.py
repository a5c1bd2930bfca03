"""Writing a model for ONNX Runtime, which runs it without PyTorch."""
