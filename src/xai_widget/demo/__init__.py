"""Models and images to try the widget on."""

from pathlib import Path
from typing import Any

from xai_widget.demo.digits import cluttered_digits, digit_model

__all__ = ["PHOTOGRAPHS", "cluttered_digits", "digit_model", "model_and_images"]

#: A folder of three photographs, with their credits.
PHOTOGRAPHS = Path(__file__).parent / "photographs"


def model_and_images() -> tuple[Any, Any]:
    """A pretrained ResNet-18 and `PHOTOGRAPHS` or, without the model hub, a small CNN and digits."""
    import timm

    try:
        return timm.create_model("resnet18.a1_in1k", pretrained=True), PHOTOGRAPHS
    except Exception as error:
        # The hub's client raises its own errors and those of its HTTP library, which share no base.
        print(f"The model hub cannot be reached ({type(error).__name__}). Training a small CNN on digits.")
        return digit_model(), cluttered_digits(8)[0]
