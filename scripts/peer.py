"""The peer in `benchmark.py`: OpenNMT-py, with the best settings found for it on two cores."""

import io
import re
import sys
from pathlib import Path
from typing import Any

import sentencepiece
import yaml
from measuring import Measured, measure

from seq2seq import storage

NAME = "OpenNMT-py 3.5.1"
STEPS = 3300  # about five minutes on two cores
_NEEDS = """torch==2.13.0 configargparse pyonmttok pyyaml sacrebleu rapidfuzz pyahocorasick six
    sentencepiece tensorboard fasttext-wheel spacy ctranslate2"""
_WIDTH = 192
_PIECES = 4000
_SETTINGS = {
    "encoder_type": "brnn",
    "rnn_type": "LSTM",
    "layers": 1,
    "hidden_size": _WIDTH,
    "word_vec_size": _WIDTH,
    "global_attention": "general",
    "input_feed": 0,
    "share_vocab": True,
    "share_embeddings": True,
    "share_decoder_embeddings": True,
    "dropout": [0.1],
    "label_smoothing": 0.1,
    "optim": "adam",
    "learning_rate": 0.005,
    "adam_beta2": 0.98,
    "max_grad_norm": 1,
    "batch_type": "tokens",
    "batch_size": 800,
    "normalization": "tokens",
    "num_workers": 0,
    "seed": 1,
}


class Peer:
    """OpenNMT-py, ready to train on one corpus.

    Args:
        venv: The virtual environment to run it in, which is made if need be.
        folder: Where its data, models and logs go.
        pairs: The training pairs.
    """

    def __init__(self, venv: Path, folder: Path, pairs: list[tuple[str, str]]) -> None:
        self._python = venv / "bin" / "python"
        self._folder = folder
        self._pairs = pairs
        if not (venv / "bin" / "onmt_train").exists():
            measure([sys.executable, "-m", "venv", venv], folder / "install.log")
            pip = [self._python, "-m", "pip", "install"]
            measure([*pip, *_NEEDS.split()], folder / "install.log")
            # It pins an old torch. Without its pins, both systems run on the same version.
            measure([*pip, "--no-deps", "OpenNMT-py==3.5.1"], folder / "install.log")
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(side for pair in pairs for side in pair),
            model_writer=model,
            model_type="bpe",
            vocab_size=_PIECES,
            character_coverage=1.0,
            minloglevel=2,
        )
        self._pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
        source_tokens = self._write("train.0", [source for source, _ in pairs])
        target_tokens = self._write("train.1", [target for _, target in pairs]) + len(pairs)  # EOS
        self._sources_per_target = source_tokens / target_tokens

    def run(self, steps: int, sources: list[str], gpu: bool) -> dict[str, Any]:
        """Train, translate, and return the figures. The time is that of training alone.

        Args:
            steps: How long to train.
            sources: The sentences to translate.
            gpu: Whether to use the first GPU.
        """
        config = self._folder / f"{steps}.yaml"
        config.write_text(yaml.safe_dump(self._settings(steps, gpu)))
        self._call("build_vocab", "-config", config, "-n_sample", -1)
        trained = self._call("train", "-config", config)
        speed, seconds = map(float, re.findall(r"/\s*(\d+) tok/s;\s*(\d+) sec", trained.output)[-1])
        # Multiply-adds for each target token: encoder, decoder, attention and output layer.
        products = _WIDTH**2 * (6 * self._sources_per_target + 8 + 3) + _WIDTH * _PIECES
        return {
            "seconds": seconds,
            "tokens_per_second": speed,
            "flops": 6 * products * speed,
            "megabytes": trained.megabytes,
            "translations": self.translate(steps, sources, gpu)[0],
        }

    def translate(self, steps: int, sources: list[str], gpu: bool) -> tuple[list[str], float]:
        """Return translations by the model that `run` trained, and the seconds that they took.

        The arguments are those of `run`. The time does not include loading the model.
        """
        self._write("test", sources)
        output = self._folder / f"{steps}.out"
        words = ["-model", self._folder / f"model_step_{steps}.pt", "-src", self._folder / "test"]
        words += ["-output", output, "-beam_size", 5, "-batch_size", 64, "-report_time"]
        if gpu:
            words += ["-gpu", 0]
        log = self._call("translate", *words).output
        (seconds,) = re.findall(r"Total translation time \(s\): ([\d.]+)", log)
        lines = storage.read_lines(output)
        return [self._pieces.decode(line.split()) for line in lines], float(seconds)

    def _settings(self, steps: int, gpu: bool) -> dict[str, Any]:
        files = {
            "path_src": str(self._folder / "train.0"),
            "path_tgt": str(self._folder / "train.1"),
        }
        return _SETTINGS | {
            "data": {"corpus_1": files},
            "save_data": str(self._folder / "data"),
            "src_vocab": str(self._folder / "vocabulary"),
            "save_model": str(self._folder / "model"),
            "overwrite": True,
            "bucket_size": len(self._pairs),
            "train_steps": steps,
            "save_checkpoint_steps": steps,
            "report_every": steps,
            "learning_rate_decay": 0.5,
            "start_decay_steps": round(0.6 * steps),
            "decay_steps": steps // 8,
            "gpu_ranks": [0] if gpu else [],
        }

    def _write(self, name: str, sentences: list[str]) -> int:
        """Write `sentences` as subword pieces, and return the number of pieces."""
        pieces = self._pieces.encode(sentences, out_type=str)
        storage.write_lines(self._folder / name, map(" ".join, pieces))
        return sum(map(len, pieces))

    def _call(self, program: str, *words: object) -> Measured:
        command = [self._python, "-m", f"onmt.bin.{program}", *words]
        return measure(
            command, self._folder / f"{program}.log", TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD="1"
        )
