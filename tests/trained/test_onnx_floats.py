"""A float ONNX model is quantised on the inputs that it is given."""

import logging
import sys

import numpy as np
import pytest
from trained.onnx_models import batches_for, read, run, run_runtime, saved
from workload.onnx_cases.nets import FAMILIES, Net
from workload.onnx_cases.text import kinds

from systola.errors import SystolaError

ERROR = 0.03
"""Of the largest output: a few steps of 8 bits. A wrong weight or range errs by about 1."""


def check_near(model, folder, batches):
    trained = read(saved(model, folder), samples=[np.concatenate([x for (x,) in batches])])
    ((theirs,),), (ours,) = run_runtime(model, batches[-1:]), run(trained, batches[-1])
    assert list(trained.outputs) == [(model.graph.output[0].name, theirs.shape, theirs.dtype)]
    assert np.abs(ours - theirs).max() < ERROR * np.abs(theirs).max()
    return trained


def classifier(opset=19):
    net = Net(opset=opset)
    x = net.node("Relu", net.norm(net.conv(net.node("Div", net.input(2, 3, 4, 4), 2.0), 4, 3)))
    x = net.node("Sum", x, net.conv(x, 4))
    return net.model(net.node("Softmax", net.classify(x)))


@pytest.mark.parametrize("family", FAMILIES)
def test_an_ordinary_network(family, tmp_path):
    net = Net()
    model = net.model(family(net, net.input(1, 3, 8, 12)))
    check_near(model, tmp_path, batches_for(model, 4))


@pytest.mark.parametrize("opset", [9, 19])
def test_it_is_silent_and_leaves_only_a_note(opset, tmp_path, capfd, caplog):
    model, handlers = classifier(opset), list(logging.root.handlers)
    workload = check_near(model, tmp_path, batches_for(model, 3)).workload
    assert kinds(workload) == "conv conv+add gemm"
    assert {"Div", "Softmax"} < {entry.op for entry in workload.host}
    assert "6 given inputs" in workload.notes[-1]
    assert (*capfd.readouterr(), caplog.text) == ("", "", "")
    assert (logging.root.handlers, logging.root.manager.disable) == (handlers, 0)
    assert [file.name for file in tmp_path.iterdir()] == ["net.onnx"]


@pytest.mark.parametrize("largest", [0, 600, 1100])
def test_each_of_many_samples_counts(largest, tmp_path):
    samples = np.ones((1101, 3, 4, 4), np.float32)
    samples[largest] = 51
    (coding,) = read(saved(classifier(), tmp_path), samples=[samples]).given.values()
    assert coding.scale == pytest.approx(0.1)


def test_until_takes_the_names_of_the_float_file(tmp_path):
    model = classifier()
    (batch,) = batches_for(model, 1)
    trained = read(saved(model, tmp_path), "Relu3", batch)
    model.graph.output.add(name="Relu3")
    theirs = run_runtime(model, [batch])[0][1]
    assert list(trained.outputs) == [("Relu3", theirs.shape, theirs.dtype)]
    assert np.abs(run(trained, batch)[0] - theirs).max() < ERROR * theirs.max()


def test_so_does_a_refusal(tmp_path):
    net = Net()
    model = net.model(net.conv(net.node("Softmax", net.conv(net.input(1, 3, 4, 4), 4), axis=1), 2))
    with pytest.raises(SystolaError, match=r"compute Softmax.*--until 'Conv0'$"):
        read(saved(model, tmp_path), samples=batches_for(model, 1)[0])


def test_without_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(SystolaError, match="pip install 'onnxruntime"):
        read(saved(classifier(), tmp_path))
