import os

import pytest
import torch
from hypothesis import HealthCheck, settings
from models import Meter

settings.register_profile(
    "quick", max_examples=25, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

# Test processes run side by side, as do the kernels that they start.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)


@pytest.fixture
def explorer():
    """`Explorer`, with prefetch off unless it is asked for, and closed after the test."""
    from xai_widget import Explorer

    widgets = []

    def build(*arguments, **keywords):
        widgets.append(Explorer(*arguments, **{"prefetch": False, **keywords}))
        return widgets[-1]

    yield build
    for widget in widgets:
        widget.close()


@pytest.fixture(params=["SmoothGrad", "explain", "Explorer"])
def smoothgrad(request, explorer):
    """The standard variant's attribution through each interface. Without noise it is the gradient."""
    from models import BARE

    from xai_widget import SmoothGrad, explain

    def attribution(model, image, target=None, noise_level=0.0, n_samples=6, **keywords):
        common = {"noise_level": noise_level, "n_samples": n_samples, "variant": "standard", "seed": 0}
        if request.param == "SmoothGrad":
            return SmoothGrad(model, **common, **keywords)(image, target)[0]
        settings = {**BARE, **common, **keywords, "target": target}
        if request.param == "explain":
            return explain(model, image, **settings).attributions["smoothgrad"]
        return explorer(model, image, **settings).wait(60).attributions["smoothgrad"]

    return attribution


@pytest.fixture
def meter():
    return Meter()
