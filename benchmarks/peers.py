"""The same work in Captum, scikit-learn and plain loops."""

import io
from functools import partial
from itertools import combinations

import numpy as np
import torch
from captum.attr import IntegratedGradients, LayerGradCam, NoiseTunnel, Saliency
from matplotlib.figure import Figure
from scipy.stats import rankdata
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import KFold
from timing import seconds
from torch.nn import functional as F

from xai_widget.engine.baselines import centred_blob
from xai_widget.saliency import blurred

KINDS = {"standard": "smoothgrad", "squared": "smoothgrad_sq", "var": "vargrad"}


def noise_tunnel(model, image, batch, n_samples=50, noise_level=0.15, variant="squared", target=1):
    sigma = noise_level * float(image.max() - image.min())
    tunnel = NoiseTunnel(Saliency(model))
    return tunnel.attribute(image, KINDS[variant], n_samples, batch, stdevs=sigma, target=target, abs=False)


def best_batch(model, image, n_samples):
    """Tries growing batches until one is clearly slower than the best."""
    times = {}
    for batch in (size for size in (1, 2, 5, 10, 25, 50) if size <= n_samples):
        count = min(n_samples, max(10, batch))
        times[batch] = (
            min(seconds(partial(noise_tunnel, model, image, batch, count)) for _ in range(2)) / count
        )
        if times[batch] > 1.15 * min(times.values()):
            break
    return min(times, key=times.get)


def rerun_cell(model, image, batch, **settings):
    figure = Figure(figsize=(3, 3))
    figure.subplots().imshow(noise_tunnel(model, image, batch, **settings)[0].abs().mean(0))
    figure.savefig(io.BytesIO(), format="png")


def default_grid(model, image, batch):
    """A ResNet's three default maps, a search over 14 mixes of them, and the scores of six maps."""
    target = int(model(image).argmax())
    attributions = [
        noise_tunnel(model, image, batch, target=target),
        LayerGradCam(model, model.layer4).attribute(image, target, relu_attributions=True),
        IntegratedGradients(model).attribute(image, target=target, n_steps=20, internal_batch_size=batch),
    ]
    size = image.shape[2:]
    maps = [
        F.interpolate(a.detach().abs().mean(1, True).float(), size, mode="bilinear")[0, 0]
        for a in attributions
    ]
    members = torch.stack([(each - each.mean()) / each.std() for each in maps])
    member_ranks, faint = [rankdata(each) for each in maps], blurred(image, 0.05)

    @torch.no_grad()
    def scores(values, steps):
        thresholds = values.quantile(1 - (torch.arange(steps) + 0.5) / steps)
        top = (values > thresholds.view(-1, 1, 1, 1)).float()
        probes = torch.lerp(faint, image, torch.cat([top, 1 - top]))
        kept, removed = torch.cat([model(rows).softmax(1)[:, target] for rows in probes.split(batch)]).chunk(
            2
        )
        consistency = np.corrcoef([rankdata(values), *member_ranks])[0, 1:].mean()
        ordered = np.sort(values - values.min(), None)
        compactness = (np.linspace(-1, 1, len(ordered)) * ordered).sum() / ordered.sum()
        return (kept - removed).tolist(), consistency, compactness

    groups = [list(group) for count in (1, 2, 3) for group in combinations(range(3), count)]
    mixes = [blurred(members[group].mean(0), sigma) for group in groups for sigma in (0, 0.03)]
    winners = [mixes[index] for index in np.argmax([scores(mix, 3)[0] for mix in mixes], 0)]
    bands = torch.tensor([[0.75, 1], [0.5, 0.75], [0, 0.5]])
    ensemble = sum(mix.clamp(*mix.quantile(band)) for mix, band in zip(winners, bands, strict=True))
    return [scores(each, 8) for each in (*maps, ensemble, torch.rand(size), centred_blob(*size))]


def refit_each_fold(stack, masks, folds):
    x, y = stack.flatten(1).numpy(), masks.flatten(1).numpy()
    ridge = KernelRidge(kernel="polynomial")
    return [ridge.fit(x[train], y[train]).predict(x[test]) for train, test in KFold(folds).split(x)]
