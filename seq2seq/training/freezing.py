"""`train.freeze`: the weights that training leaves as they are."""

from seq2seq.errors import ConfigError
from seq2seq.model.network import Network


def freeze(network: Network, parts: list[str]) -> None:
    """Stop the gradients of these `parts` of `network`, each a name such as `encoder.lstms.0`."""
    parameters = dict(network.named_parameters())
    for part in parts:
        found = [p for name, p in parameters.items() if f"{name}.".startswith(f"{part}.")]
        if not found:
            names = {name.partition(".")[0] for name in parameters}
            raise ConfigError(
                f"train.freeze has {part}, which is not a part of this model. Its parts are "
                f"{', '.join(sorted(names))}, and the layers within them."
            )
        for parameter in found:
            parameter.requires_grad_(False)
    if not any(parameter.requires_grad for parameter in parameters.values()):
        raise ConfigError("train.freeze leaves no weight to train. Freeze fewer parts.")
