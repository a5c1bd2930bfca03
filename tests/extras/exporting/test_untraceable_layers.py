"""A layer that ONNX has no operator for is refused, and not exported as another."""

import pytest
import torch
from support import network

from seq2seq import Seq2SeqError
from seq2seq.extras.exporting.graphs import write_graphs


@pytest.mark.parametrize("options", [{"num_layers": 2}, {"bias": False}])
def test_an_encoder_layer_with_other_options_is_refused(options, tmp_path):
    model = network()
    model.encoder.lstms[0] = torch.nn.LSTM(8, 5, batch_first=True, bidirectional=True, **options)
    with pytest.raises(Seq2SeqError, match="cannot be exported"):
        write_graphs(model, tmp_path)
