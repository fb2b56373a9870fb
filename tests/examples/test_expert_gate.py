import expert_gate
import numpy as np
import onnx

from gate_formula import EXPERTS, WIDTH, check_gate, gate, gate_inputs
from harness import ENGINES, run, run_onnxruntime
from programs import BUILD, launch


def check_model(model):
    onnx.checker.check_model(model, full_check=True)
    inputs = gate_inputs(3, 8)
    feeds = dict(zip(["hidden", "weight", "bias"], inputs))
    for engine in ENGINES:
        check_gate(inputs, *run(model, feeds, engine))
    check_gate(inputs, *run_onnxruntime(model, feeds))


def test_the_python_gate(capsys):
    check_model(onnx.load_from_string(expert_gate.build_gate().to_bytes()))
    expert_gate.main()
    assert "The experts for each token" in capsys.readouterr().out


def wave(shape, scale):
    positions = np.arange(np.prod(shape), dtype=np.float64)
    return (scale * np.sin(positions * positions / shape[0])).astype(np.float32).reshape(shape)


def test_the_cpp_gate(tmp_path):
    result = launch(tmp_path / "gate.onnx", program=BUILD / "expert_gate")
    assert (result.returncode, result.stderr) == (0, "")
    check_model(onnx.load(tmp_path / "gate.onnx"))
    kept, experts, _ = gate(wave((1, 4, WIDTH), 1), wave((EXPERTS, WIDTH), 0.01), wave((EXPERTS,), 0.1))
    np.testing.assert_array_equal(np.loadtxt(result.stdout.splitlines(), np.int64)[kept], experts)
