"""Running a trained model: the engines, ONNX export, and prediction over folders."""
