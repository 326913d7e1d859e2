"""Runs a job while a worker's link goes down and up again. Run it in its own network namespace.

The far worker has another, and reaches the coordinator over a veth pair.
"""

import os
import sys

from daemons import OPTSWARM, Cluster, metric, run, until

run("ip", "link", "set", "lo", "up")
with Cluster() as cluster:
    far = cluster.start("unshare", "-n", "sleep", "600")
    until(lambda: os.readlink(f"/proc/{far.pid}/ns/net") != os.readlink("/proc/self/ns/net"))
    there = ["nsenter", "-t", far.pid, "-n"]
    run(
        "ip", "link", "add", "name", "near", "type", "veth", "peer", "name", "far", "netns", far.pid
    )
    for where, link, host in (([], "near", 1), (there, "far", 2)):
        run(*where, "ip", "address", "add", f"10.77.0.{host}/30", "dev", link)
        run(*where, "ip", "link", "set", link, "up")
    cluster.workers = "10.77.0.1:7401"
    cluster.flags = ["--insecure"]
    cluster.coordinator("--lease-timeout", "2s")
    cluster.start(*there, OPTSWARM, "worker", "--join", cluster.workers, "--slots", 1, "--insecure")
    client = cluster.start(
        OPTSWARM, "search", *sys.argv[1:], "--json", "--coordinator", cluster.clients
    )

    cluster.wait_for_more_episodes()
    run(*there, "ip", "link", "set", "far", "down")
    until(lambda: metric(cluster.metrics, "leases_expired_total") > 0)
    near = cluster.worker()
    cluster.wait_for_more_episodes()
    near.kill()
    assert client.poll() is None, "the job ended before the link came back"
    run(*there, "ip", "link", "set", "far", "up")
    print(client.communicate(timeout=300)[0])
