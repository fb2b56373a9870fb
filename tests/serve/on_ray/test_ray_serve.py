"""The example, on a cluster of two nodes on loopback."""

import concurrent.futures
import socket

import tritonclient.http as triton

from harness import assert_close, parse_model, random
from programs import write_model
from ray_cluster import ray_cluster


def test_replicas_on_two_nodes_answer_tritons_client(tmp_path, monkeypatch):
    weight = random(4, 3)
    path = write_model(
        tmp_path, parse_model("g (float[n,4] x) => (float[n,3] y) { y = MatMul(x, w) }", w=weight)
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def ask(seed):
        x = random(1 + seed % 3, 4, seed=seed)
        given = triton.InferInput("x", x.shape, "FP32").set_data_from_numpy(x)
        with triton.InferenceServerClient(f"127.0.0.1:{port}") as client:
            assert not client.is_model_ready("model")
            result = client.infer("model", [given], headers={"Authorization": "Bearer sesame"})
        assert_close(result.as_numpy("y"), x @ weight)

    with ray_cluster() as address:
        import ray
        from cluster import ray_serve
        from ray import serve

        monkeypatch.setenv("RAY_ADDRESS", address)
        monkeypatch.setenv("TENSORGRAFT_API_KEY", "sesame")
        try:
            ray_serve.main([str(path), "--port", str(port)])
            # Each node has one CPU, so each has a replica.
            assert "CPU" not in ray.available_resources()
            with concurrent.futures.ThreadPoolExecutor(8) as threads:
                list(threads.map(ask, range(60)))
        finally:
            serve.shutdown()
