"""Exported models: the same answers as PyTorch gives, from a folder or one file, without torch."""

import json
import logging
import operator
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import ROOT, SAMPLE, ask, network, random_pairs, step_decoder, write_tsv

from seq2seq import Lang, Seq2SeqError, Translator, storage
from seq2seq.cli.main import main
from seq2seq.extras.exporting.graphs import write_graphs
from seq2seq.extras.exporting.privacy import make_shareable
from seq2seq.extras.exporting.runtime import OnnxDecoder, onnxruntime
from seq2seq.extras.exporting.shareable import shareable_of
from seq2seq.jobs import exporting
from seq2seq.model.resizing import with_more_tokens
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.translation.ensemble import Ensemble
from seq2seq.translation.trained_model import Model
from seq2seq.translation.translator import PlainTranslator

# Or pytest gives this logger a handler, and torch then logs every step of its tracing.
logging.getLogger("torch.__trace").propagate = True

TEXTS = [source for source, _ in SAMPLE[:60]] + ["PAUL paid <b>$12.50</b>. where is marie", ""]
WITHOUT_TORCH = [
    sys.executable,
    "-c",
    "import sys; sys.modules.update(torch=None, safetensors=None, matplotlib=None); "
    "from seq2seq.cli.main import main; main()",
]
SHAPES = [
    {"attention": "additive", "heads": 2, "encoder_layers": 2, "decoder_layers": 2, "tie": "none"},
    {"cell": "gru", "input_feeding": True, "tie": "output", "n_outputs": 15},
    {"attention": "none", "n_words": 16, "n_outputs": 12},
]


@pytest.fixture(scope="session")
def exported(trained, tmp_path_factory):
    """The `trained` run as a zip file in int8."""
    path = tmp_path_factory.mktemp("exported") / "en-fr.zip"
    main(["export", f"run={trained}", f"output={path}", "precision=int8"])
    return path


def without_torch(*words, stdin="", code=0):
    done = subprocess.run([*WITHOUT_TORCH, *words], input=stdin, capture_output=True, text=True)
    assert done.returncode == code and "Traceback" not in done.stderr, done.stderr
    return done


def test_every_kind_of_network_and_their_ensemble_give_what_pytorch_does():
    networks, graphs = [], []
    for number, shape in enumerate(SHAPES):
        networks.append(network(**shape))
        Path(str(number)).mkdir()
        write_graphs(networks[-1], Path(str(number)))
        graphs.append(OnnxDecoder(Path(str(number)), networks[-1].shape, threads=2))
    # As in loading an ensemble, the smaller vocabulary is grown.
    grown = network(**SHAPES[2] | {"n_words": 20})
    grown.load_state_dict(with_more_tokens(networks[2].state_dict(), 20))
    networks[2] = grown
    pairs = random_pairs(12)
    vocabulary = Vocabulary("en", "fr", "unicode", Lang("x"), n_outputs=20)
    for members in (slice(0, 1), slice(1, 2), slice(2, 3), slice(0, 3)):
        decoders = graphs[members]
        decoder = decoders[0] if len(decoders) == 1 else Ensemble(decoders)
        decoder.search_batch_tokens = 100  # several batches, side by side
        ours = PlainTranslator(decoder, vocabulary, 5)
        theirs = PlainTranslator(step_decoder(networks[members]), vocabulary, 5)
        assert decoder.has_attention == theirs.decoder.has_attention
        for batch in (pairs, pairs[:1], [([1], [1])]):
            sources = [source for source, _ in batch]
            for settings in (SearchConfig(), SearchConfig(sample=True, n_best=2)):
                found = (side.search(sources, settings, attention=True) for side in (ours, theirs))
                for source, hypotheses, expected in zip(sources, *found, strict=True):
                    assert [h.tokens for h in hypotheses] == [h.tokens for h in expected]
                    if decoder.has_attention:
                        for one, other in zip(hypotheses, expected, strict=True):
                            # The remaining columns are padding, which depends on the batch.
                            weights = (h.attention[:, : len(source)] for h in (one, other))
                            np.testing.assert_allclose(*weights, atol=1e-5)
            for one, other in zip(ours.score(batch), theirs.score(batch), strict=True):
                np.testing.assert_allclose(one, other, atol=1e-4)


def test_fp32_gives_the_same_text_and_prints_both_scores(cli, trained):
    printed = cli("export", f"run={trained}", "output=out").out
    before, after = re.search(r"BLEU: (\S+) with PyTorch, (\S+) exported in fp32", printed).groups()
    model = Model.load(trained)
    # The export lacks what only one training pair has.
    make_shareable(model, [shareable_of(model.description.vocabulary())])
    model.save(Path("pruned"), model.network.state_dict())
    loaded, translator = Translator.load("out"), Translator.load("pruned")
    dev = storage.read_lines(trained / "data/dev.source")
    different = sum(
        map(operator.ne, *(Translator.load(m).translate(dev) for m in (trained, "out")))
    )
    assert different <= 2 and f"{different} of 200 translations differ" in printed
    assert float(after) == pytest.approx(float(before), abs=0.5)
    assert loaded.translate(TEXTS) == translator.translate(TEXTS)
    ours, theirs = (side.n_best(TEXTS[:3], 2, alignments=True) for side in (loaded, translator))
    assert [o.alignment.links for o in ours[2]] == [o.alignment.links for o in theirs[2]]
    assert (
        "among the files of" in cli("translate", "run=out", "output=out/encoder.onnx", code=2).err
    )

    Path("out/decoder.onnx").write_bytes(Path("out/decoder.onnx").read_bytes()[:-9])
    assert "decoder.onnx is not the file" in cli("translate", "run=out", code=2).err


def test_int8_has_no_float_matrix_left_and_does_not_depend_on_the_batch(exported, translator):
    graph = onnx.load_from_string(zipfile.ZipFile(exported).read("decoder.onnx")).graph
    quantised = {node.output[0] for node in graph.node if node.op_type == "DequantizeLinear"}
    assert all(node.input[1] in quantised for node in graph.node if node.op_type == "Gemm")
    loaded = Translator.load(exported)
    together = loaded.translate(TEXTS)
    assert sum(map(str.__eq__, together, translator.translate(TEXTS))) >= len(TEXTS) - 2
    alone = [loaded.score([pair])[0] for pair in SAMPLE[:20]]
    assert loaded.score(SAMPLE[:20]) == pytest.approx(alone, abs=2e-3)


def test_int8_weights_are_not_turned_back_into_floats_at_each_step(exported):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = "optimized.onnx"
    onnxruntime.InferenceSession(zipfile.ZipFile(exported).read("decoder.onnx"), options)
    operators = {node.op_type for node in onnx.load("optimized.onnx").graph.node}
    assert "QGemm" in operators and "Gemm" not in operators


def test_the_card_describes_the_model_and_no_file_names_a_folder(exported, trained):
    with zipfile.ZipFile(exported) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    card = files["README.md"].decode()
    bleu = json.loads((trained / "scores.json").read_text())["bleu"]
    for fact in (
        "en to fr",
        "3,600 pairs",
        "synthetic sample",
        f"BLEU {bleu:.2f}",
        "int8",
        "## Limits",
    ):
        assert fact in card
    assert not any(str(ROOT).encode() in content for content in files.values())
    needed = files["requirements.txt"].decode()
    assert "onnxruntime" in needed and "sentencepiece" in needed
    assert not any(name in needed for name in ("torch", "safetensors", "matplotlib"))


def test_the_commands_work_without_torch(exported, trained):
    run = f"run={exported}"
    assert without_torch("translate", run, stdin="Paul is sad.\n").stdout == "Paul est triste.\n"
    assert float(without_torch("score", run, stdin="Paul is sad.\tPaul est triste.\n").stdout) > -3
    write_tsv("test.tsv", SAMPLE[:20])
    scores = without_torch("evaluate", run, "data.test=test.tsv", "format=json").stdout
    assert json.loads(scores)["bleu"] > 90
    for words in (["train"], ["translate", f"run={trained}"], ["report", f"run={trained}"]):
        assert "pip install torch" in without_torch(*words, code=2).stderr
    command = [*WITHOUT_TORCH, "serve", run, "serve.port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(re.search(r"127.0.0.1:(\d+)", server.stderr.readline())[1])
            _, answer = ask(port, {"texts": ["Paul is sad."], "alignments": True})
        finally:
            server.terminate()
    assert answer["translations"][0]["translation"] == "Paul est triste."


def test_a_model_that_was_unpacked_and_zipped_again_loads(exported):
    shutil.unpack_archive(exported, "parent/my model")
    again = shutil.make_archive("again", "zip", "parent")
    assert Translator.load(again).translate(["Paul is sad."]) == ["Paul est triste."]


def test_graphs_that_translate_differently_are_not_written(cli, trained, monkeypatch):
    def wrong_graphs(network, folder):
        network.output_bias.data[10] += 9
        write_graphs(network, folder)

    monkeypatch.setattr(exporting, "write_graphs", wrong_graphs)
    write_tsv("dev.tsv", SAMPLE[:20])
    error = cli("export", f"run={trained}/model", "data.dev=dev.tsv", "output=out", code=2).err
    assert "of 20 dev sentences differently" in error and not Path("out").exists()


def test_mistakes_are_explained(cli, exported, trained):
    Path("taken").mkdir()
    Path("taken/notes.txt").write_text("mine")
    Path("half.zip").write_bytes(exported.read_bytes()[:5000])
    for words, expected in [
        (["export", f"run={trained}"], "Say where"),
        (["export", f"run={trained}", "output=taken"], "taken exists"),
        (["export", f"run={trained}", "output=o", "precision=bf16"], "fp32 or int8"),
        (["export", f"run=[{trained},{trained}]", "output=o"], "one model at a time"),
        (["export", f"run={exported}", "output=o"], "is an exported model"),
        (["train", "data=sample", f"train.init_from={exported}"], "is an exported model"),
        (["train", "precision=int8"], "is for `seq2seq export`"),
        (["translate", "run=half.zip"], "half.zip cannot be read as a model"),
        (["translate", f"run={exported}", "device=cuda"], "runs on the CPU"),
        (["translate", f"run=[{exported},{trained}]"], "all be exported"),
    ]:
        assert expected in cli(*words, code=2).err
    with pytest.raises(Seq2SeqError, match="threads"):
        Translator.load(exported, threads=0)
