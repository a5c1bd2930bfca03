"""The peers in `benchmark.py`, both trained by OpenNMT-py.

One is an LSTM, with the best settings found for it on two cores. The other is a small Transformer,
which is not tuned: it is there to time CTranslate2, which runs no LSTM.
"""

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
_TRANSFORMER_STEPS = 2800
_TRANSFORMER_SETTINGS = {
    "encoder_type": "transformer",
    "decoder_type": "transformer",
    "layers": -1,  # so that the next two count
    "enc_layers": 3,
    "dec_layers": 2,
    "heads": 4,
    "hidden_size": 128,
    "word_vec_size": 128,
    "transformer_ff": 384,
    "position_encoding": True,
    "self_attn_type": "scaled-dot",
    "param_init": 0,
    "param_init_glorot": True,
    "dropout": [0.0],
    "attention_dropout": [0.0],
    "learning_rate": 0.002,
}


class Peer:
    """OpenNMT-py, ready to train on one corpus.

    Args:
        venv: The virtual environment to run it in, which is made if need be.
        folder: Where its data, models and logs go.
        pairs: The training pairs.
    """

    def __init__(self, venv: Path, folder: Path, pairs: list[tuple[str, str]]) -> None:
        self.python = venv / "bin" / "python"
        self._folder = folder
        self._pairs = pairs
        if not (venv / "bin" / "onmt_train").exists():
            measure([sys.executable, "-m", "venv", venv], folder / "install.log")
            pip = [self.python, "-m", "pip", "install"]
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
        self._write("train.0", [source for source, _ in pairs])
        self._write("train.1", [target for _, target in pairs])

    def run(self, steps: int, sources: list[str], gpu: bool) -> dict[str, Any]:
        """Train, translate, and return the figures. The time is that of training alone.

        Args:
            steps: How long to train.
            sources: The sentences to translate.
            gpu: Whether to use the first GPU.
        """
        trained = self._train(str(steps), self._settings(steps, gpu))
        speed, seconds = map(float, re.findall(r"/\s*(\d+) tok/s;\s*(\d+) sec", trained.output)[-1])
        return {
            "seconds": seconds,
            "tokens_per_second": speed,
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

    def converted_transformer(self, gpu: bool) -> Path:
        """Return the Transformer as CTranslate2's int8 model. If need be, train it, on a `gpu`."""
        converted = self._folder / "ctranslate2"
        pieces = converted / "pieces.model"
        if pieces.exists():
            return converted
        name = self._folder / "transformer"
        settings = self._settings(_TRANSFORMER_STEPS, gpu) | _TRANSFORMER_SETTINGS
        self._train(name.name, settings | {"save_model": str(name)})
        words = ["--model_path", f"{name}_step_{_TRANSFORMER_STEPS}.pt", "--output_dir", converted]
        # The checkpoint is a pickle, which was written here just now.
        words += ["--quantization", "int8", "--force", "--unsafe_deserialization"]
        converter = [self.python, "-m", "ctranslate2.converters.opennmt_py"]
        measure([*converter, *words], self._folder / "convert.log")
        storage.write_bytes(pieces, self._pieces.serialized_model_proto())
        return converted

    def _train(self, name: str, settings: dict[str, Any]) -> Measured:
        config = self._folder / f"{name}.yaml"
        config.write_text(yaml.safe_dump(settings))
        self._call("build_vocab", "-config", config, "-n_sample", -1)
        return self._call("train", "-config", config)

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

    def _write(self, name: str, sentences: list[str]) -> None:
        """Write `sentences` as subword pieces."""
        pieces = self._pieces.encode(sentences, out_type=str)
        storage.write_lines(self._folder / name, map(" ".join, pieces))

    def _call(self, program: str, *words: object) -> Measured:
        command = [self.python, "-m", f"onmt.bin.{program}", *words]
        return measure(
            command, self._folder / f"{program}.log", TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD="1"
        )
