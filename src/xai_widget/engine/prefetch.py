"""The settings that a hand on the sliders is likely to ask for next."""

from collections.abc import Callable, Iterator
from functools import partial

from xai_widget.engine.job import Job
from xai_widget.engine.mixer import Mixer
from xai_widget.engine.request import Request
from xai_widget.engine.search import candidate_subjects
from xai_widget.engine.settings import Settings
from xai_widget.methods.smoothgrad import N_SAMPLES, NOISE_LEVEL, VARIANT
from xai_widget.metrics.registry import METRICS

# Room for this many images' worth of arrays, or guesses would push out what the user has really seen.
_IMAGES_OF_ROOM = 150


def likely_next(job: Job, before: Settings | None) -> Iterator[Callable[[], object]]:
    """A short list of requests, the likeliest first. `before` are the settings that the user came from."""
    settings, session = job.settings, job.session
    if settings.ensemble == "optimized":
        # With these at hand, lifting a weight off zero redraws the ensemble at once.
        quick = [
            name for name in settings.metric_weights if METRICS.get(name) and METRICS[name].needs != "model"
        ]
        yield partial(job.scores, candidate_subjects(Mixer(job, job.members())), quick)
    if job.network is None or _IMAGES_OF_ROOM * job.sample().tensor.nbytes > session.cache.capacity:
        return
    if "smoothgrad" in settings.methods and settings.ensemble != "supervised":
        assert NOISE_LEVEL.slider and N_SAMPLES.slider
        low, high, step = NOISE_LEVEL.slider
        direction = -1 if before and before.noise_level > settings.noise_level else 1
        stop = round(settings.noise_level / step)
        levels = [round((stop + direction * offset) * step, 6) for offset in (1, -1, 2, -2)]
        noise = [{"noise_level": level} for level in levels if low <= level <= high]
        most = min(2 * settings.n_samples, int(N_SAMPLES.slider[1]))
        samples = [{"n_samples": most}] if most > settings.n_samples else []
        others = [name for name in VARIANT.choices if name != settings.variant and settings.n_samples > 1]
        variants = [{"variant": name} for name in others]
        # A hand tends to stay on its control, and to keep its direction.
        if before and before.variant != settings.variant:
            yield from (Request(job.related(**changes)).maps for changes in variants)
        if before and before.noise_level != settings.noise_level:
            yield from (Request(job.related(**changes)).maps for changes in noise[:1])
        on_samples = before and before.n_samples != settings.n_samples
        # Otherwise gradients are the longer wait, and the ensemble has a stand-in meanwhile.
        streams = [*samples, *noise[:2]] if on_samples else [*noise[:2], *samples]
        yield from (Request(job.related(**changes)).member_maps for changes in streams)
        yield from (Request(job.related(**changes)).maps for changes in [*noise[:2], *variants, *noise[2:]])
    if settings.image_index + 1 < len(session.images):
        following = job.related(image_index=settings.image_index + 1, target=None)
        yield Request(following).member_maps
