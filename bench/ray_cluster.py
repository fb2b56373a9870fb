"""A Ray cluster of two nodes that talks to nothing but loopback."""

import contextlib
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from unittest import mock

SECOND_HOST = "127.0.0.2"

ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Otherwise Ray finds its own address by routing towards a public one.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


@contextlib.contextmanager
def ray_cluster() -> Iterator[str]:
    """Yields its address. The head has the resource "head", and the other node has "second"."""
    assert "ray" not in sys.modules, "Ray reads its environment when it is imported"
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        own = {
            "RAY_TMPDIR": folder,
            # Without a token, Ray would write one in the user's home.
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        stack.enter_context(mock.patch.dict(os.environ, {**ENVIRONMENT, **own}))
        import ray.cluster_utils

        # Even with the dashboard and the statistics off, this process asks the clouds' metadata services.
        stack.enter_context(mock.patch("ray._private.node.Node.start_api_server"))
        cluster = ray.cluster_utils.Cluster()
        stack.callback(cluster.shutdown)
        stack.callback(ray.shutdown)
        # Counts of 0 turn off the detection of accelerators, which for TPUs also asks a metadata service.
        small = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 80 << 20, "include_dashboard": False}
        cluster.add_node(
            node_ip_address="127.0.0.1",
            resources={"head": 9, "TPU": 0},
            no_monitor=True,
            **small,
        )
        cluster.add_node(node_ip_address=SECOND_HOST, resources={"second": 9, "TPU": 0}, **small)
        yield cluster.address
