"""Does an ensemble beat its best member? Prints the tables in docs/evidence.md.

python benchmarks/ensembles.py IMAGES MASKS [--model NAME] [--mask-values 1 3] [--split held-out]
"""

import argparse
from functools import partial

import numpy as np
import timm
import torch
from scipy.stats import bootstrap
from sklearn.metrics import average_precision_score
from tqdm import tqdm

from xai_widget.engine.baselines import centred_blob, random_map
from xai_widget.engine.ensembling import Ensembling
from xai_widget.engine.job import Job
from xai_widget.engine.session import Session
from xai_widget.metrics.faithfulness import SHOWN, top_pixels
from xai_widget.saliency import blurred
from xai_widget.steps import finish

MEASURES = ("Faithfulness", "Grey fill", "Average precision")
MEMBER_BLUR = 0.03
# The search never sees a grey fill, nor these fractions.
GREY_FRACTIONS = (0.1, 0.3, 0.5, 0.7, 0.9)
ENSEMBLES = {name: {"ensemble": name} for name in ("avg", "autoweighted", "optimized")}
ALTERNATIVES = {
    "optimized, second_moment": {"normalization": "second_moment"},
    "optimized, median_iqr": {"normalization": "median_iqr"},
    "optimized, faithfulness alone": {"metric_weights": {"faithfulness": 1.0}},
    "optimized, consistency 0.6": {"metric_weights": {"faithfulness": 1.0, "consistency": 0.6}},
    "optimized, compactness 0.2": {
        "metric_weights": {"faithfulness": 1.0, "consistency": 0.2, "compactness": 0.2}
    },
    "optimized, SmoothGrad and Grad-CAM": {"methods": ("smoothgrad", "gradcam")},
    "optimized, with Gradient": {"methods": ("smoothgrad", "gradcam", "integrated_gradients", "gradient")},
}


def insertion_minus_deletion(case, values, fractions, fill):
    top = top_pixels(values, fractions)[:, None].to(case.image)
    logits = case.network.logits(torch.lerp(fill, case.image, torch.cat([top, 1 - top])))
    insertion, deletion = logits.softmax(1)[:, case.target].chunk(2)
    return float((insertion - deletion).mean())


def measure_image(job, ensembles):
    """{map: its three measures}, or None if a member has no map."""
    members = finish(job.members)
    if len(members) < len(job.settings.methods):
        return None
    case, mask = job.case(), job.sample().mask
    maps = {"random": random_map(*mask.shape, job.settings.image_index), "centre": centred_blob(*mask.shape)}
    maps |= {name: member.values for name, member in members.items()}
    maps |= {f"{name}, blurred": blurred(member.values, MEMBER_BLUR) for name, member in members.items()}
    for name, changes in ensembles.items():
        ensembling = Ensembling(job.related(**{"ensemble": "optimized", **changes}))
        maps[name] = finish(ensembling.combined).saliency.values
    removal = partial(insertion_minus_deletion, case)
    blur, grey = blurred(case.image, SHOWN.blur), torch.zeros_like(case.image)
    return {
        name: (
            removal(values, SHOWN.fractions, blur),
            removal(values, GREY_FRACTIONS, grey),
            average_precision_score(mask.ravel(), values.numpy().ravel()),
        )
        for name, values in maps.items()
    }


def paired_gain(own, rival):
    low, high = bootstrap((own - rival,), np.mean, random_state=0).confidence_interval
    return f"{(own - rival).mean():+.3f} [{low:+.3f}, {high:+.3f}]"


def report(rows, members):
    table = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    print(f"\n{len(rows)} images\n\n| Map | {' | '.join(MEASURES)} |\n|---|---|---|---|")
    for name, values in table.items():
        print(f"| {name} | {' | '.join(f'{mean:.3f}' for mean in values.mean(0))} |")
    for rivals in (members, [f"{name}, blurred" for name in members]):
        print()
        for column, measure in enumerate(MEASURES):
            best = max(rivals, key=lambda name: table[name][:, column].mean())
            for ensemble in ("autoweighted", "optimized"):
                own, rival = table[ensemble][:, column], table[best][:, column]
                change = own.mean() / rival.mean() - 1
                print(f"{measure}: {ensemble} − {best} = {paired_gain(own, rival)}, {change:+.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images")
    parser.add_argument("masks")
    parser.add_argument("--model", default="resnet18.a1_in1k")
    parser.add_argument("--mask-values", type=int, nargs="+")
    parser.add_argument("--split", choices=("all", "tuning", "held-out"), default="all")
    parser.add_argument("--alternatives", action="store_true", help="also try other defaults")
    arguments = parser.parse_args()
    model = timm.create_model(arguments.model, pretrained=True)
    session = Session(
        model, arguments.images, {"masks": arguments.masks, "mask_values": arguments.mask_values}
    )
    # Four of every nine images, in the order of their names, were used to choose the defaults.
    indices = [
        i for i in session.images.masked if arguments.split in ("all", "tuning" if i % 9 < 4 else "held-out")
    ]
    ensembles = ENSEMBLES | (ALTERNATIVES if arguments.alternatives else {})
    jobs = (Job(session, session.settings.but(image_index=index)) for index in tqdm(indices))
    report([row for job in jobs if (row := measure_image(job, ensembles))], session.settings.methods)


if __name__ == "__main__":
    main()
