"""Get the embedding model into the state folder. Semantic search is on for as long as it is there."""

import importlib.util
import shutil
import tempfile
from pathlib import Path

from mmwd.errors import MmwdError
from mmwd.files import private_folder
from mmwd.memory.index.semantic import TOKENIZER, WEIGHTS
from mmwd.texts import tr

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_PUBLISHED = {WEIGHTS: "onnx/model_quantized.onnx", TOKENIZER: TOKENIZER}


def _in_folder(folder: Path) -> dict[str, Path]:
    names = [_PUBLISHED[WEIGHTS], "model_quantized.onnx", f"onnx/{WEIGHTS}", WEIGHTS]
    weights = next((folder / name for name in names if (folder / name).is_file()), None)
    if weights is None or not (folder / TOKENIZER).is_file():
        raise MmwdError(
            tr(
                "{folder} holds no model. It needs {tokenizer}, and {weights} in it or under onnx/.",
                folder=folder,
                tokenizer=TOKENIZER,
                weights=WEIGHTS,
            )
        )
    return {WEIGHTS: weights, TOKENIZER: folder / TOKENIZER}


def _downloaded(scratch: Path) -> dict[str, Path]:
    from huggingface_hub import hf_hub_download

    try:
        return {name: Path(hf_hub_download(REPOSITORY, path, local_dir=scratch)) for name, path in _PUBLISHED.items()}
    except Exception as error:  # The library passes on whatever its HTTP client raises.
        raise MmwdError(
            tr(
                "Cannot download {repository} from Hugging Face ({error}). Fetch it elsewhere, and run `mmwctl "
                "semantic on FOLDER`.",
                repository=REPOSITORY,
                error=error,
            )
        ) from error


def install_model(target: Path, source: Path | None) -> None:
    if not all(map(importlib.util.find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
        raise MmwdError(tr("Semantic search needs more libraries. Install mmwd again with the extra: '.[semantic]'."))
    from mmwd.memory.index.semantic.embedder import Embedder

    with tempfile.TemporaryDirectory(dir=private_folder(target.parent)) as scratch:
        staged = private_folder(Path(scratch, "staged"))
        for name, path in (_in_folder(source) if source else _downloaded(Path(scratch))).items():
            shutil.copyfile(path, staged / name)
        try:
            Embedder(staged).embed(["a trial"])
        except Exception as error:
            raise MmwdError(
                tr("That is not a sentence embedding model in ONNX form ({error}).", error=error)
            ) from error
        remove_model(target)
        staged.rename(target)


def remove_model(folder: Path) -> None:
    """The vectors go with it."""
    if folder.exists():
        shutil.rmtree(folder)
