from importlib.util import find_spec

import pytest


@pytest.fixture(scope="session")
def save_moirai(tmp_path_factory):
    """Saves a seeded, untrained module as uni2ts does, and returns its folder."""
    if find_spec("uni2ts") is None:
        pytest.skip("needs the moirai extra; run `make test-moirai`")
    import torch

    from raytai.models.moirai.checkpoint import build_module

    def save(*, width, layers, train=None):
        torch.manual_seed(0)
        shape = {"d_model": width, "num_layers": layers, "max_seq_len": 512}
        module = build_module(shape | {"patch_sizes": (8, 16, 32, 64, 128)})
        with torch.no_grad():  # Gains start at 1 and many biases at 0, which would hide a mistake.
            for name, parameter in module.named_parameters():
                if "norm" in name or name.endswith("bias"):
                    parameter += 0.1 * torch.randn_like(parameter)
        if train:
            train(module)
        folder = tmp_path_factory.mktemp("moirai")
        module.save_pretrained(folder)
        return folder

    return save


@pytest.fixture(scope="session")
def moirai_folder(save_moirai):
    return save_moirai(width=64, layers=2)
