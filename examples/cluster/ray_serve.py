"""Serves a model from several machines with Ray Serve, to the same clients as `tensorgraft serve` has.

Install `ray[serve]` and `tensorgraft[serve]` on each, start a cluster, and then:

    TENSORGRAFT_API_KEY=secret python examples/cluster/ray_serve.py Xenova/all-MiniLM-L6-v2

The model is a name on the Hub, or a path that every machine has. The head machine takes the requests, and
the model stays on the cluster until `serve shutdown`.
"""

import argparse
import os
from typing import Any

import ray
from ray import serve

from tensorgraft.serve import App, Limits


def application(model: str, api_key: str, replicas: int, cpus: int) -> Any:
    """Each replica loads the model for itself."""

    def make_app() -> App:
        return App(model, api_key=api_key, threads=cpus)

    deployment = serve.deployment(
        name="model",
        num_replicas=replicas,
        ray_actor_options={"num_cpus": cpus},
        # Ray's default is 5, and a replica can join only the requests that it has.
        max_ongoing_requests=Limits().queue,
        max_queued_requests=Limits().queue,
    )
    return deployment(serve.ingress(make_app)()).bind()


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--replicas", type=int, default=2)
    parser.add_argument("--cpus", type=int, default=1, help="of each replica")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    options = parser.parse_args(arguments)
    if not (api_key := os.environ.get("TENSORGRAFT_API_KEY")):
        parser.error("set TENSORGRAFT_API_KEY")
    ray.init("auto")
    serve.start(proxy_location="HeadOnly", http_options={"host": options.host, "port": options.port})
    serve.run(application(options.model, api_key, options.replicas, options.cpus))


if __name__ == "__main__":
    main()
