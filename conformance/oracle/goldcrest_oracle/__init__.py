"""Makes and checks conformance cases with TensorFlow Lite Micro (TFLM) and LiteRT."""
