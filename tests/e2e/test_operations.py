import json
import math
import os
import re
import shutil
import signal
import urllib.parse
from pathlib import Path

import pytest
import yaml

from daemons import OPTSWARM, ROOT, children, free_address, get, is_alive, metric, run, until
from programs import SAMPLE, optswarm, search, tool, winner

CHART = ROOT / "deploy/helm/optswarm"


def query(prometheus, expression):
    status, body = get(prometheus, "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
    assert status in (0, 200, 503), expression
    return (
        [float(series["value"][1]) for series in json.loads(body)["data"]["result"]]
        if status == 200
        else []
    )


def test_alert_rules():
    run("promtool", "test", "rules", ROOT / "dashboards/alerts_test.yml")
    run("promtool", "check", "config", "--syntax-only", ROOT / "deploy/prometheus.yml")


def test_every_panel_has_data_from_a_real_cluster(cluster):
    prometheus, *workers = (free_address() for _ in range(3))
    targets = [cluster.metrics, *workers]
    scrape = {
        "job_name": "optswarm",
        "scrape_interval": "1s",
        "static_configs": [{"targets": targets}],
    }
    Path("prometheus.yml").write_text(json.dumps({"scrape_configs": [scrape]}))
    cluster.start(
        "prometheus",
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address={prometheus}",
    )
    cluster.coordinator()
    doomed, _ = (cluster.worker("--metrics", address) for address in workers)
    until(lambda: query(prometheus, "sum(up)") == [3])
    job = cluster.ask(
        "search", SAMPLE, "--time", "1h", "--extra-action", "trigger-crash-function", "--detach"
    )["job"]
    until(
        lambda: (
            metric(cluster.metrics, "episode_crashes_total") > 0
            and metric(workers[0], "worker_busy_slots") > 0
        )
    )
    doomed.kill()
    for name in ("search", "fleet"):
        for panel in json.loads((ROOT / f"dashboards/{name}.json").read_text())["panels"]:
            assert panel["description"]
            assert panel["fieldConfig"]["defaults"]["unit"]
            for target in panel["targets"]:
                expression = re.sub(r"\$__\w+", "5m", target["expr"])
                until(lambda e=expression: any(map(math.isfinite, query(prometheus, e))), 60)
    for address in (cluster.metrics, workers[1]):
        run("promtool", "check", "metrics", input=get(address, "/metrics")[1])
    cluster.ask("cancel", job)
    until(lambda: job not in get(cluster.metrics, "/metrics")[1])


def test_the_demo_starts_and_stops_everything(cluster):
    demo = cluster.start(OPTSWARM, "demo")
    lines = [demo.stdout.readline() for _ in range(6)]
    prometheus = re.search(r"Prometheus +http://(\S+)/", "".join(lines))[1]
    until(lambda: query(prometheus, "optswarm_job_best_ratio > 1 and on () optswarm_workers == 2"))
    family = children(demo.pid)
    demo.send_signal(signal.SIGINT)
    assert demo.wait(60) == 0
    assert len(family) == 4
    assert not any(map(is_alive, family))


@pytest.fixture
def kubernetes(cluster, monkeypatch):
    """A real API server on loopback, with no nodes."""
    etcd, peers, api = (free_address() for _ in range(3))
    cluster.start(
        tool("etcd"),
        "--data-dir=etcd",
        f"--listen-client-urls=http://{etcd}",
        f"--advertise-client-urls=http://{etcd}",
        f"--listen-peer-urls=http://{peers}",
        "--unsafe-no-fsync",
    )
    optswarm("keygen", "signing")
    Path("tokens.csv").write_text("secret,admin,1,system:masters\n")
    cluster.start(
        tool("kube-apiserver"),
        f"--etcd-servers=http://{etcd}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={api.split(':')[1]}",
        "--cert-dir=certs",
        "--token-auth-file=tokens.csv",
        "--endpoint-reconciler-type=none",
        "--service-account-issuer=test",
        "--service-account-key-file=signing/worker.pem",
        "--service-account-signing-key-file=signing/worker.key",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--disable-admission-plugins=ServiceAccount",
    )
    Path("kubeconfig").write_text(
        json.dumps(
            {
                "current-context": "test",
                "clusters": [
                    {
                        "name": "test",
                        "cluster": {"server": f"https://{api}", "insecure-skip-tls-verify": True},
                    }
                ],
                "users": [{"name": "admin", "user": {"token": "secret"}}],
                "contexts": [
                    {
                        "name": "test",
                        "context": {"cluster": "test", "user": "admin", "namespace": "farm"},
                    }
                ],
            }
        )
    )
    monkeypatch.setenv("KUBECONFIG", str(Path("kubeconfig").absolute()))
    monkeypatch.setenv("HOME", str(Path.cwd()))

    def kubectl(*words, **options):
        return run(tool("kubectl"), *words, **options)

    until(lambda: kubectl("get", "--raw", "/readyz", status=None).returncode == 0)
    kubectl("create", "namespace", "farm")
    kubectl("label", "namespace", "farm", "pod-security.kubernetes.io/enforce=restricted")
    return kubectl


def test_the_chart_installs_upgrades_and_goes_on_a_real_api_server(kubernetes):
    helm = tool("helm")
    run(helm, "lint", "--strict", CHART)
    assert (
        "replicas"
        in run(helm, "template", CHART, "--set", "workers.replicas=many", status=1).stderr
    )
    more = [
        "--set",
        "workers.autoscaling.enabled=true,workers.allowExec=true,monitoring.dashboards=true",
    ]
    kubernetes(
        "apply",
        "--validate=strict",
        "--dry-run=server",
        "-f",
        "-",
        input=run(helm, "template", "a", CHART, *more).stdout,
    )
    run(helm, "install", "a", CHART)
    run(helm, "upgrade", "a", CHART, *more)
    assert (
        "fleet.json"
        in kubernetes("get", "configmap/a-dashboards", "hpa/a-worker", "-o", "json").stdout
    )
    for workload in ("statefulset/a-coordinator", "deployment/a-worker"):
        spec = json.loads(kubernetes("get", workload, "-o", "json").stdout)["spec"]["template"][
            "spec"
        ]
        spec["volumes"].append({"name": "state", "persistentVolumeClaim": {"claimName": "state"}})
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, "spec": spec}
        kubernetes("create", "--dry-run=server", "-f", "-", input=json.dumps(pod))
        del spec["securityContext"]["seccompProfile"]
        assert (
            "restricted"
            in kubernetes(
                "create", "--dry-run=server", "-f", "-", input=json.dumps(pod), status=1
            ).stderr
        )
    run(helm, "uninstall", "a")
    assert (
        kubernetes(
            "get", "statefulset,deployment,service,networkpolicy,pdb,hpa", "-o", "name"
        ).stdout
        == ""
    )


def test_the_charts_values_set_the_memory_and_the_autoscalers_metric():
    def rendered(values):
        values += ",workers.autoscaling.enabled=true"
        return run(tool("helm"), "template", "a", CHART, "--set", values).stdout

    limited = rendered("coordinator.memory.limit=200M")
    assert "--memory-limit=200M" in limited
    assert "name: optswarm_queued_episodes" in limited
    without = rendered("coordinator.memory.enabled=false,workers.autoscaling.slotsPerWorker=2")
    assert "--no-memory" in without
    assert "name: optswarm_wanted_slots" in without


def test_the_charts_own_commands_survive_a_rolling_restart(cluster):
    rendered = run(
        tool("helm"),
        "template",
        "a",
        CHART,
        "--set",
        "monitoring.podMonitor=true,monitoring.rules=true",
    ).stdout
    objects = {item["kind"]: item["spec"] for item in yaml.safe_load_all(rendered) if item}
    assert objects["PrometheusRule"] == yaml.safe_load((ROOT / "dashboards/alerts.yml").read_text())
    optswarm("keygen", "keys")

    def start_pod(kind):
        """With the pod's addresses and mounts moved to loopback and to this folder."""
        spec = objects[kind]["template"]["spec"]
        (container,) = spec["containers"]
        Path(kind).mkdir(exist_ok=True)
        for item in spec["volumes"][1]["secret"]["items"]:
            shutil.copy(Path("keys", item["key"]), Path(kind, item["path"]))
        metrics = cluster.metrics if kind == "StatefulSet" else free_address()
        places = {
            "0.0.0.0:7400": cluster.clients,
            "0.0.0.0:7401": cluster.workers,
            "a-coordinator:7401": cluster.workers,
            "0.0.0.0:7402": metrics,
            "/var/lib/optswarm": "state",
            "/etc/optswarm/keys": kind,
        }

        def moved(text):
            return re.sub("|".join(map(re.escape, places)), lambda found: places[found[0]], text)

        environment = {setting["name"]: moved(setting["value"]) for setting in container["env"]}
        environment |= {key: os.environ[key] for key in {"LLVM_PROFILE_FILE"} & set(os.environ)}
        process = cluster.start(
            *container["command"],
            *map(moved, container["args"]),
            env={"PATH": str(OPTSWARM.parent), **environment},
        )
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            until(lambda probe=probe: get(metrics, container[probe]["httpGet"]["path"])[0] == 200)
        return process

    start_pod("StatefulSet")
    old = [start_pod("Deployment") for _ in range(2)]
    remote = ["--coordinator", cluster.clients, "--keys", "keys"]
    # No machine ends this budget before the roll.
    client = cluster.start(OPTSWARM, "search", SAMPLE, "--episodes", 10**9, "--json", *remote)
    for worker in old:
        cluster.wait_for_more_episodes()
        start_pod("Deployment")
        cluster.stop(worker)
    cluster.wait_for_more_episodes()
    cluster.stop(client, status=128 + signal.SIGTERM)
    job = [SAMPLE, "--episodes", json.loads(client.stdout.read())["episodes"] + 200]
    assert winner(search(*job, *remote)) == winner(search(*job, "--out", "local"))
