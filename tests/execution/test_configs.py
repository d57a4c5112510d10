"""The cluster configs that the project gives, against Ray's own schema."""

import json
import re
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest
import yaml

ROOT = Path(__file__).parents[2]


def local():
    return yaml.safe_load((ROOT / "cluster.yaml").read_text())


def cloud():
    """`cluster.yaml`, with the keys that the docs replace."""
    (block,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/cluster.md").read_text(), re.DOTALL)
    return local() | yaml.safe_load(block)


@pytest.mark.parametrize("config", [local, cloud])
def test_a_config_fits_rays_schema_and_keeps_authentication_on(config):
    schema = json.loads((files("ray") / "autoscaler/ray-schema.json").read_text())
    jsonschema.validate(config(), schema)
    assert config()["auth_mode"] == "token"
