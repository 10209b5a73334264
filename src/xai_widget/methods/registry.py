"""The built-in methods, by the name that `methods=` takes."""

from xai_widget.methods.gradcam import GRADCAM
from xai_widget.methods.gradient import GRADIENT, INPUT_X_GRADIENT
from xai_widget.methods.gradient_shap import GRADIENT_SHAP
from xai_widget.methods.integrated_gradients import INTEGRATED_GRADIENTS
from xai_widget.methods.occlusion import OCCLUSION
from xai_widget.methods.smoothgrad import SMOOTHGRAD

METHODS = {
    "smoothgrad": SMOOTHGRAD,
    "gradient": GRADIENT,
    "input_x_gradient": INPUT_X_GRADIENT,
    "integrated_gradients": INTEGRATED_GRADIENTS,
    "gradcam": GRADCAM,
    "gradient_shap": GRADIENT_SHAP,
    "occlusion": OCCLUSION,
}
