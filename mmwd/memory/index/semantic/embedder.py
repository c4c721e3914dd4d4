"""Turn texts into unit vectors."""

from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from mmwd.memory.index.semantic import TOKENIZER, WEIGHTS

_MAX_TOKENS = 256  # What the model was trained on. A longer message is known by its beginning.


class Embedder:
    def __init__(self, folder: Path) -> None:
        tokenizer = Tokenizer.from_file(folder / TOKENIZER)
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The calling thread does the work, at its own priority.
        options.enable_cpu_mem_arena = False
        self._model = onnxruntime.InferenceSession(folder / WEIGHTS, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._model.get_inputs()]

    def embed(self, texts: list[str]) -> NDArray[np.float32]:
        """One at a time: on one thread a batch gains nothing, and its padding costs."""
        return np.stack([self._one(text) for text in texts])

    def _one(self, text: str) -> NDArray[np.float32]:
        encoded = self._tokenizer.encode(text[: 8 * _MAX_TOKENS])
        ids = np.array([encoded.ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector: NDArray[np.float32] = self._model.run(None, {name: given[name] for name in self._inputs})[0][0].mean(0)
        vector /= np.linalg.norm(vector)
        return vector
