"""A Ray cluster of two nodes that talks to loopback only. `python -m tests.support.ray_cluster` prints its
address, loses its second node at each line of input, and ends with the input."""

import sys

# Without the first, Ray swaps 127.0.0.1 for the address that leads to an outside host.
ENVIRONMENT = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_MODE": "disabled"}


def main():
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    # Even with the dashboard and usage statistics off, this process would ask cloud metadata addresses where it
    # is, and report that statistics are off. Reading the attribute first fails loudly if Ray renames it.
    assert Node.start_api_server
    Node.start_api_server = lambda *_, **__: None
    node = {"num_cpus": 1, "resources": {"TPU": 0}, "node_ip_address": "127.0.0.1", "include_dashboard": False}
    quick_to_notice = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000}
    cluster = Cluster(enable_token_auth=False)
    cluster.add_node(**node, no_monitor=True, _system_config=quick_to_notice)
    second = cluster.add_node(**node)
    print(cluster.address, flush=True)
    for _ in sys.stdin:
        cluster.remove_node(second, allow_graceful=False)
    cluster.shutdown()


if __name__ == "__main__":
    main()
