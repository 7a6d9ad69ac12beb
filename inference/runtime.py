"""Exported models, served by ONNX Runtime."""

import ctypes
import hashlib
import json
import logging
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import numpy as np
from django.conf import settings
from django.utils.text import slugify
from filelock import FileLock
from numpy.typing import NDArray

from inference.waiting import Awaited, Busy, waiting

logger = logging.getLogger(__name__)

Kind = Literal["embedder", "reranker"]

# Raise it when an export would give other results, and `knowledge.models.INDEX_RECIPE` with it.
RECIPE = 2
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 60, 3600


class ModelUnavailable(Exception):
    pass


def exported_folder(kind: Kind, name: str) -> Path:
    """The model's export. The first call downloads, converts and checks it."""
    digest = hashlib.sha256(f"{kind} {name} {RECIPE}".encode()).hexdigest()[:8]
    folder = Path(settings.MODEL_DIR, f"{slugify(Path(name).name)}-{digest}")
    if folder.exists():
        return folder
    if failure := _failures.get(folder):
        failure.retry_if_due(partial(_export_once, kind, name, folder))
        raise ModelUnavailable(failure.cause)
    with awaiting_model():
        _export_once(kind, name, folder)
    return folder


@contextmanager
def awaiting_model() -> Iterator[None]:
    """Other requests go on during the block. If too many wait already, this one does without the model."""
    try:
        with waiting(Awaited.SEARCH_MODEL):
            yield
    except Busy as error:
        raise ModelUnavailable(str(error)) from None


@dataclass
class _Failure:
    """An export that failed. It is tried again in the background, ever more seldom, and no caller waits for that."""

    cause: str
    pause: float = FIRST_PAUSE_SECONDS
    at: float = field(default_factory=time.monotonic)
    is_being_retried: threading.Lock = field(default_factory=threading.Lock)

    def retry_if_due(self, export: Callable[..., None]) -> None:
        def retry() -> None:
            try:
                export(again=True)
            except ModelUnavailable as error:
                self.cause = str(error)
            finally:
                self.at, self.pause = time.monotonic(), min(2 * self.pause, LONGEST_PAUSE_SECONDS)
                self.is_being_retried.release()

        if time.monotonic() >= self.at + self.pause and self.is_being_retried.acquire(blocking=False):
            threading.Thread(target=retry, daemon=True).start()


_failures: dict[Path, _Failure] = {}


def _export_once(kind: Kind, name: str, folder: Path, *, again: bool = False) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if folder.exists():
            return
        if folder in _failures and not again:  # It failed while this caller waited.
            raise ModelUnavailable(_failures[folder].cause)
        try:
            _export(kind, name, folder)
        except ModelUnavailable as error:
            _failures.setdefault(folder, _Failure(str(error)))
            raise


def _export(kind: Kind, name: str, folder: Path) -> None:
    if not find_spec("torch"):
        raise ModelUnavailable(
            f"The model {name} cannot be converted without torch, which has no build for Intel Macs. Use an "
            "embedding server, or copy KNOWGATE_MODEL_DIR from another machine."
        )
    logger.warning(
        "Downloading and converting the model %s. This happens once, and takes about a minute.", name
    )
    unfinished = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir()
    result = subprocess.run(
        [sys.executable, "-P", "-m", "inference.export", kind, name, str(unfinished)],
        env=os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1", "PYTHONPATH": str(Path(__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    if result.returncode:
        shutil.rmtree(unfinished)
        cause = " ".join(result.stderr.strip().splitlines()[-3:])
        raise ModelUnavailable(f"The model {name} could not be loaded: {cause}")
    unfinished.rename(folder)


class OnnxModel:
    """Runs one text at a time on one thread. Int8 results vary with their batch, and this is also fastest."""

    def __init__(self, folder: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        facts = json.loads((folder / "model.json").read_text())
        self.max_tokens: int = facts["max_tokens"]
        self.prompts: dict[str, str] = facts["prompts"]
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            folder / "model.onnx",
            options,
            ["CPUExecutionProvider"],
            disabled_optimizers=["SkipLayerNormFusion"],  # That kernel is slower than the two it replaces.
        )
        self._inputs = [item.name for item in self._session.get_inputs()]

    def _prompt_length(self, prompt: str) -> int:
        """With the special tokens before it, and without one that only ends it."""
        encoding = self.tokenizer.encode(prompt)
        return int(len(encoding) - encoding.special_tokens_mask[-1]) if prompt else 0

    def run(self, text: str, second: str | None = None, *, prompt: str = "") -> NDArray[np.float32]:
        """`prompt` is what the text starts with. Some models leave it out of their pooling."""
        room = self.max_tokens - self.tokenizer.num_special_tokens_to_add(second is not None)
        parts = [
            self.tokenizer.encode(part, add_special_tokens=False)
            for part in (text, second)
            if part is not None
        ]
        parts[0].truncate(room if second is None else room // 2)
        if second is not None:
            parts[1].truncate(room - len(parts[0]))
        encoding = self.tokenizer.post_process(parts[0], None if second is None else parts[1])
        feed = {"input_ids": encoding.ids, "token_type_ids": encoding.type_ids}
        if "prompt_length" in self._inputs:
            feed["prompt_length"] = [self._prompt_length(prompt)]
        (batch, *_) = self._session.run(
            None, {name: np.array([feed[name]], np.int64) for name in self._inputs}
        )
        return batch[0]


@cache
def thread_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(settings.INFERENCE_THREADS, "inference")


@cache
def uses_cuda() -> bool:
    if settings.INFERENCE_DEVICE != "auto":
        return bool(settings.INFERENCE_DEVICE == "cuda")
    # The driver is asked first, because importing torch to find no GPU would cost seconds.
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    if driver.cuInit(0):
        return False
    import torch

    return bool(torch.cuda.is_available())
