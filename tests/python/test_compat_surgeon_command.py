"""auto_optimizer's command line, in its own spelling and in msit's."""

import logging
import os
import subprocess
import sys
from argparse import ArgumentTypeError
from pathlib import Path

import numpy as np
import onnx
import pytest

import tensorgraft as tg
from harness import check_model, parse_model, random
from tensorgraft.compat.auto_optimizer.__main__ import cli
from tensorgraft.compat.auto_optimizer.ait_main import get_cmd_instance
from tensorgraft.compat.auto_optimizer.common import args_check
from tensorgraft.compat.auto_optimizer.tools.log import logger

X = random(2, 2)
MODELS = {
    "m.onnx": "[one] a = Concat<axis = 0>(x, x) [two] b = Concat<axis = 0>(a, x) [neg] y = Neg(b)",
    "plain.onnx": "y = Abs(x)",
    "deep/wide.onnx": "d = Cast<to = 11>(x) e = Add(d, d) i = Cast<to = 7>(e) "
    "j = Cast<to = 6>(i) y = Cast<to = 1>(j)",
}


@pytest.fixture
def run(tmp_path, monkeypatch, caplog):
    """Gives what a command logs, in a folder that has the models."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    caplog.handler.setLevel(logging.INFO)
    Path("deep").mkdir()
    for name, body in MODELS.items():
        model = parse_model(f"g (float[n, 2] x) => (float[m, 2] y) {{ {body} }}", opset=13)
        del model.opset_import[1:]
        onnx.save(model, name)

    def run(line, status=0, command=cli):
        caplog.clear()
        assert command.main(line.split()) == status, caplog.text
        return caplog.messages

    return run


def test_the_launcher_runs_it_and_finds_msits_logger(tmp_path):
    def launch(*arguments):
        environment = os.environ | {"PYTHONPATH": str(Path(tg.__file__).parents[1])}
        line = [sys.executable, "-m", "tensorgraft.compat", *arguments]
        return subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)

    lines = launch("-m", "auto_optimizer", "list").stderr.splitlines()
    assert (lines[1][-27:], lines[-1][-23:]) == ("   0 KnowledgeConv1d2Conv2d", "  16 KnowledgeBigKernel")
    assert "INFO - hi" in launch("-c", "from components.debug.common import logger; logger.info('hi')").stderr
    (tmp_path / "components.py").write_text("print('own')")
    assert launch("-c", "import components").stdout == "own\n"


def test_evaluate(run):
    line = "m.onnx\tKnowledgeMergeConsecutiveConcat"
    assert (
        run("evaluate .") == run("eva . -r") == run("eva --path . -know 3", 0, get_cmd_instance()) == [line]
    )
    assert run("eva . -r -k KnowledgeTypeCast") == ["deep/wide.onnx\tKnowledgeTypeCast"]
    Path("bad.onnx").write_text("no model")
    assert run("eva bad.onnx")[0] == "bad.onnx match failed."
    assert "is not exist" in run("eva absent.onnx", 2)[0]


def test_evaluate_in_processes(run):
    line = [sys.executable, "-m", "tensorgraft.compat.auto_optimizer", "eva", ".", "-p", "2"]
    environment = os.environ | {"PYTHONPATH": str(Path(tg.__file__).parents[1])}
    done = subprocess.run(line, env=environment, capture_output=True, text=True, check=True)
    assert done.stderr.endswith("m.onnx\tKnowledgeMergeConsecutiveConcat\n")


def test_optimize(run):
    assert run("optimize m.onnx out/m.onnx")[::2] == ["Result: Success", "  KnowledgeMergeConsecutiveConcat"]
    assert len(onnx.load("out/m.onnx").graph.node) == 2
    check_model(onnx.load("out/m.onnx"), {"x": X}, -np.tile(X, (3, 1)))
    assert run("opt -in m.onnx -of again.onnx", 0, get_cmd_instance())[0] == "Result: Success"


def test_nothing_that_changes_values_is_applied_unless_named(run):
    assert "Unable to optimize" in run("opt deep/wide.onnx out.onnx")[0]
    assert not Path("out.onnx").exists()
    assert run("opt deep/wide.onnx out.onnx -k 4,9")[2:4] == ["  KnowledgeTypeCast", "  KnowledgeMergeCasts"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("opt m.onnx ./m.onnx", "refuse to overwrite"),
        ("opt m.onnx out.onnx -t", "needs Ascend hardware"),
        ("opt m.onnx out.onnx -bk", "-bk needs -as and -ae"),
        ("opt m.onnx out.onnx -bk -as one -ae neg", "no Softmax"),
        ("ext m.onnx out.onnx one absent", "no operator named 'absent'"),
        ("ext m.onnx deep one two", "is a directory"),
        ("concat -g1 m.onnx -g2 plain.onnx -io y -cgp out.onnx", "--io-map must be like"),
        ("concat -g1 m.onnx -g2 plain.onnx -io y,x -cgp plain.onnx", "refuse to overwrite"),
    ],
)
def test_mistakes(run, line, message):
    assert message in run(line, 2)[0]
    assert not Path("out.onnx").exists()


def test_extract(run):
    run("extract m.onnx a.onnx neg neg -c -sis b:2,2")
    run("extract -in m.onnx -of b.onnx -snn neg", 0, get_cmd_instance())
    for name in ("a.onnx", "b.onnx"):
        check_model(onnx.load(name), {"b": X}, -X)


def test_concatenate(run):
    run("concatenate -g1 m.onnx -g2 plain.onnx -io y,x")
    check_model(onnx.load("m_plain.onnx"), {"pre_x": X}, np.tile(abs(X), (3, 1)))


def test_checks_of_arguments():
    assert (args_check.check_range("64"), args_check.check_io_string("a,b;c:0,d")) == (64, "a,b;c:0,d")
    for check, value in [
        (args_check.check_range, "65"),
        (args_check.check_min_num_1, "x"),
        (args_check.check_ints_string, "1,a"),
        (args_check.check_in_model_path_legality, "absent.onnx"),
    ]:
        with pytest.raises(ArgumentTypeError):
            check(value)
