"""Vectors for matches by meaning."""

import os

# onnxruntime writes a device id and reports by default, and Hugging Face's client names what is installed.
# Both read these when they are imported.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

WEIGHTS, TOKENIZER = "model.onnx", "tokenizer.json"
