"""Download the named hub models into the local cache, so that later runs need no network."""

import sys

from huggingface_hub import snapshot_download

if __name__ == "__main__":
    for model in sys.argv[1:]:
        snapshot_download(
            model,
            allow_patterns=["*.json", "vocab.txt", "model.safetensors"],
            ignore_patterns=["onnx/*", "openvino/*"],
        )
