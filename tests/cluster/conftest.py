"""The project's `cluster.yaml`, brought up on the two hosts of `tools/two-hosts`."""

import os
import shlex
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
HEAD, WORKER = "127.0.0.2", "127.0.0.3"
VENV = "~/.raytai/venv"
# By default Ray's workers yield to any other process, and a node outlives its head by a minute.
IMPATIENT = "RAY_worker_niceness=0 RAY_gcs_rpc_server_reconnect_timeout_s=10"


@dataclass
class Cluster:
    config: Path
    head: str = HEAD
    worker: str = WORKER

    def ray(self, command, *arguments):
        """Run a `ray` command on the config, as a user would, and return what it printed."""
        ray = Path(sys.executable).with_name("ray")
        ran = subprocess.run(
            [ray, command, self.config, *map(str, arguments)],
            cwd=ROOT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        if ran.returncode:
            pytest.fail(ran.stdout[-5000:], pytrace=False)
        return ran.stdout

    def home(self, host):
        return Path(os.environ["HOSTS_DIR"], host)


def overlay(config):
    """Change hosts, paths, ports and logical GPUs, and make the wheel install offline."""
    config["provider"] |= {"head_ip": HEAD, "worker_ips": [WORKER]}
    config["auth"] = {"ssh_user": "root", "ssh_private_key": os.environ["HOSTS_KEY"]}

    # pip finds every dependency in this environment's packages, and so installs only the wheel.
    # A path in a .pth file does not bring along the editable install of the source tree.
    packages = sysconfig.get_path("purelib", vars={"base": VENV}, scheme="posix_prefix")
    launcher = f'exec {VENV}/bin/python {Path(sys.executable).with_name("ray")} "$@"'
    profile = f"export PATH={sys.base_prefix}/bin:$PATH PIP_NO_INDEX=1 {IMPATIENT}"
    make_venv, *install = config["setup_commands"]
    config["setup_commands"] = [
        f"echo {shlex.quote(profile)} >> ~/.bashrc",
        make_venv,
        f"rm -rf {packages}/setuptools*",  # The copy of a new venv is too old for torch.
        f"echo {sysconfig.get_path('purelib')} > {packages}/offline.pth",
        f"printf '#!/bin/bash\\n%s\\n' {shlex.quote(launcher)} > {VENV}/bin/ray",
        f"chmod +x {VENV}/bin/ray",
        *install,
    ]

    for role, host, ports in [("head", HEAD, 20000), ("worker", WORKER, 21000)]:
        config[f"{role}_start_ray_commands"][-1] += (
            f" --node-ip-address={host} --min-worker-port={ports} --max-worker-port={ports + 999}"
            " --num-cpus=1 --num-gpus=1 --object-store-memory=200000000"
        )
    return config


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Ready once `ray up` returns, which is before the worker has joined."""
    if "HOSTS_KEY" not in os.environ:  # `ray up` and `ray down` end every Ray that they can see.
        pytest.fail("run these tests with `make test-cluster`")
    path = tmp_path_factory.mktemp("cluster") / "cluster.yaml"
    path.write_text(yaml.safe_dump(overlay(yaml.safe_load((ROOT / "cluster.yaml").read_text()))))
    cluster = Cluster(path)
    cluster.ray("up", "--yes", "--disable-usage-stats")
    return cluster  # The last test takes it down; the hosts end with `two-hosts` in any case.
