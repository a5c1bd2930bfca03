"""Checks before training, for mistakes that would otherwise make a run fail hours later."""

from seq2seq.cores import thread_count
from seq2seq.corpus.store import Prepared
from seq2seq.devices import choose_device, total_memory
from seq2seq.errors import ConfigError
from seq2seq.evaluation.scoring import Criterion, Scorer
from seq2seq.model.architecture import Architecture
from seq2seq.model.attention import is_built_in
from seq2seq.model.network import network_class, rough_parameter_count
from seq2seq.settings.schema import Config
from seq2seq.training.monitor import summary_writer_class
from seq2seq.training.recipes import back_translation
from seq2seq.training.runtime.distributed import Cluster

BYTES_PER_PARAMETER = 16  # four floats: the parameter, its gradient and Adam's two moments


def check_settings(config: Config, cluster: Cluster) -> None:
    """Refuse a `config` that needs a missing device or extra, or that `cluster` cannot train."""
    choose_device(config.device, cluster.local_size - 1)
    thread_count(config.threads)
    network_class(config.model)
    if config.train.processes > 1 and not is_built_in(config.model.attention):
        raise ConfigError(
            f"model.attention={config.model.attention} is defined in your program, so the extra "
            "processes of train.processes do not know it. Use one process, or start your script "
            "with torchrun."
        )
    Scorer(config.evaluate, None)  # these two constructors refuse unknown metrics
    Criterion(config.train.metric)
    back_translation.check(config)
    if config.precision == "int8":
        raise ConfigError("precision=int8 is for `seq2seq export`. Train in fp32, bf16 or fp16.")
    if config.train.replay and not config.train.init_from:
        raise ConfigError("train.replay is for fine-tuning. Give train.init_from, or leave it out.")
    if config.train.tensorboard:
        summary_writer_class()


def check_memory(config: Config, data: Prepared) -> None:
    """Refuse a model that cannot fit in memory, since Linux would kill the process silently."""
    shape = Architecture.of(config.model, data.vocabularies)
    device = choose_device(config.device)
    count = rough_parameter_count(shape)
    needed = count * BYTES_PER_PARAMETER
    if needed > (available := total_memory(device)):
        raise ConfigError(
            f"A model of about {count:,.0f} parameters needs {needed / 2**30:,.0f} GB, and "
            f"{device} has {available / 2**30:,.0f} GB. Use fewer layers, or lower "
            f"model.hidden_size={shape.hidden_size}, model.encoder_size={shape.encoder_size} or "
            f"model.embedding_size={shape.embedding_size}."
        )
