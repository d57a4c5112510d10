"""Joining a running Ray, or starting one that nothing outside this machine can see."""

import atexit
import contextlib
import functools
import os
import secrets
import shutil
import site
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ray
from ray._private import ray_constants, services

from raytai.errors import PoolError


def ensure_ray() -> None:
    """Use the Ray that is running, or that this job was submitted to; otherwise start one."""
    if ray.is_initialized():
        return
    address = os.environ.get("RAY_ADDRESS") or services.find_bootstrap_address(None)
    if address in (None, "local"):
        start_local_ray()
        return
    try:
        ray.init(address)
    except ConnectionError as error:
        raise PoolError(
            f"Cannot join the Ray cluster at {address}: {error} If it is gone, run `ray stop`, or "
            "set RAY_ADDRESS=local to work on this machine alone."
        ) from error


def start_local_ray(**options: Any) -> None:
    """Start a Ray on loopback, without telemetry or cloud probes. `options` go to `ray.init`."""
    # Ray asks the cloud metadata addresses where it is, unless its home holds a cluster config.
    # So its daemons get a scratch home, and the workers, which run users' code, the real one.
    workers = {"env_vars": {"HOME": str(Path.home())}}
    daemons = {
        "HOME": str(_scratch_home()),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    _choose_token()
    # Ray read that variable when it was imported, perhaps long ago.
    reachable, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    try:
        with _environment(daemons):
            ray.init("local", include_dashboard=False, runtime_env=workers, **options)
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = reachable


def can_grow() -> bool:
    """Whether nodes may join: false for a Ray that lives and dies with this process."""
    node = ray._private.worker._global_node
    return node is None or not node.is_head()


@functools.cache
def _scratch_home() -> Path:
    home = Path(tempfile.mkdtemp(prefix="raytai-"))
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    (home / "auth_token").write_text(secrets.token_hex(32))
    return home


def _choose_token() -> None:
    """Name the user's token, or else a temporary one, so that Ray writes none into their home.

    The choice lasts as long as this process, as does Ray's own copy of the token.
    """
    if not os.environ.get("RAY_AUTH_TOKEN"):
        own = Path.home() / ".ray" / "auth_token"
        token = own if own.is_file() else _scratch_home() / "auth_token"
        os.environ.setdefault("RAY_AUTH_TOKEN_PATH", str(token))


@contextlib.contextmanager
def _environment(changes: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in changes if name in os.environ}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name in changes:
            os.environ.pop(name, None)
        os.environ.update(before)
