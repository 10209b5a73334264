"""Does `tune` find what a full grid finds? Prints the figures in docs/evidence.md.

python benchmarks/tuning.py IMAGES [--count 8]
"""

import argparse
from functools import partial

import timm

from xai_widget import tune
from xai_widget.inputs.files import image_files
from xai_widget.tuning.plan import NOISE_LEVELS, SAMPLE_COUNTS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images")
    parser.add_argument("--count", type=int, default=8, help="images, evenly spread over the folder")
    arguments = parser.parse_args()
    files = image_files(arguments.images)
    images = files[:: len(files) // arguments.count][: arguments.count]
    model, gradients = timm.create_model("resnet18.a1_in1k", pretrained=True), []
    model.register_forward_pre_hook(
        lambda _, inputs: gradients.append(len(inputs[0]) * inputs[0].requires_grad)
    )
    search = partial(tune, model, images, progress=False)
    tuning = search()
    share = sum(gradients) / (len(images) * len(NOISE_LEVELS) * 3 * sum(SAMPLE_COUNTS))
    chosen = tuning.trials.set_index(list(tuning.best)).score[tuple(tuning.best.values())]
    print(f"tune: {tuning.best}, score {chosen:.4f}, with {share:.1%} of the grid's gradients", flush=True)
    # With one noise level there is nothing to drop, so every cell is scored.
    tops = [search(noise_levels=[level]).trials.iloc[0] for level in NOISE_LEVELS]
    print(f"full grid: {max(tops, key=lambda trial: trial.score).to_dict()}")


if __name__ == "__main__":
    main()
