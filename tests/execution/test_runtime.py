import json
import os
import subprocess
import sys

SCRIPT = """
import json, os, pathlib, psutil, ray
from raytai.execution.runtime import can_grow, ensure_ray

before = dict(os.environ)
ensure_ray()
processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
reporter = next(p for p in processes if any(a.endswith("dashboard.py") for a in p.cmdline()))
seen = reporter.environ()
print(json.dumps({
    "worker_home": ray.get(ray.remote(lambda: str(pathlib.Path.home())).remote()),
    "addresses": sorted({
        end.ip
        for socket in psutil.net_connections("inet")
        if socket.pid in {p.pid for p in [psutil.Process(), *psutil.Process().children(True)]}
        for end in (socket.laddr, socket.raddr) if end
    }),
    "telemetry": seen["RAY_USAGE_STATS_ENABLED"],
    "scratch": seen["HOME"],
    "config": os.path.exists(seen["HOME"] + "/ray_bootstrap_config.yaml"),
    "changed": [name for name in before if os.environ.get(name) != before[name]],
    "grows": can_grow(),
}))
"""


def test_a_started_ray_is_private_and_leaves_the_home_alone_though_ray_was_imported(tmp_path):
    env = {k: v for k, v in os.environ.items() if not k.startswith(("RAY_AUTH", "RAY_USAGE"))}
    env |= {"HOME": str(tmp_path), "RAY_ADDRESS": "local", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1"}

    ran = subprocess.run([sys.executable, "-c", SCRIPT], env=env, capture_output=True, text=True)

    assert ran.returncode == 0, ran.stderr
    seen = json.loads(ran.stdout.splitlines()[-1])
    assert seen["addresses"]
    assert set(seen["addresses"]) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert seen["telemetry"] == "0"
    assert seen["config"], "without a cluster config, Ray probes the cloud metadata addresses"
    assert seen["worker_home"] == str(tmp_path)
    assert (seen["changed"], seen["grows"]) == ([], False)
    assert list(tmp_path.iterdir()) == []
    assert not os.path.exists(seen["scratch"])
