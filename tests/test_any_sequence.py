"""Whatever happened before, the result is the one that `explain` gives for the final settings."""

from contextlib import suppress

from frames import finished_frame
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule
from models import Meter, assert_same_result, cnn, picture

from xai_widget import Explorer, explain

IMAGES = [picture(), picture(seed=1), picture(3, 12, 20, seed=2), picture(seed=3)]
MASKS = [image[0] > 0.5 for image in IMAGES]
METHODS = ["smoothgrad", "gradient", "integrated_gradients", "gradcam", "gradient_shap", "occlusion"]
METRICS = ["faithfulness", "stability", "consistency", "compactness", "localization"]
VALUES = {
    "noise_level": st.sampled_from([0.05, 0.15, 0.4, -1]),
    "n_samples": st.integers(0, 40),
    "variant": st.sampled_from(["standard", "squared", "var"]),
    "metric_weights": st.dictionaries(st.sampled_from(METRICS), st.sampled_from([0, 0.3, 1]), max_size=3),
    "methods": st.lists(st.sampled_from(METHODS), max_size=3),
    "ensemble": st.sampled_from(["optimized", "autoweighted", "max", "supervised"]),
    "normalization": st.sampled_from(["mean_var", "median_iqr"]),
    "target": st.none() | st.integers(0, 5),
    "image_index": st.integers(0, 4),
    "seed": st.integers(0, 1),
    "occlusion_window": st.sampled_from([0.3, 0.5]),
}


class Hand(RuleBasedStateMachine):
    widget = None

    @initialize(cache_bytes=st.sampled_from([200_000, 2**28]), prefetch=st.booleans())
    def open(self, **keywords):
        self.meter = Meter()
        self.widget = Explorer(self.meter.watch(cnn()), IMAGES, MASKS, n_samples=10, ig_steps=4, **keywords)

    @rule(change=st.one_of(st.tuples(st.just(name), values) for name, values in VALUES.items()))
    def assign(self, change):
        with suppress(ValueError):
            setattr(self.widget, *change)

    @rule(changes=st.fixed_dictionaries({}, optional=VALUES))
    def change_in_the_browser(self, changes):
        self.widget.set_state(changes)

    @rule(tab=st.sampled_from(["maps", "sweep", "images", "trust"]))
    def open_tab(self, tab):
        self.widget.set_state({"_view": {"tab": tab, "sanity": "on"}})

    @rule(after=st.integers(1, 6), error=st.sampled_from([RuntimeError, KeyboardInterrupt]))
    def fail_soon(self, after, error):
        due = self.meter.calls + after

        def fail(meter):
            if meter.calls == due:
                raise error("planned")

        self.meter.before = fail

    @rule(seconds=st.sampled_from([0.001, 0.02, 0.2]))
    def wait_a_little(self, seconds):
        try:
            self.widget.wait(seconds)
        except TimeoutError:
            pass
        except (RuntimeError, KeyboardInterrupt) as error:
            assert str(error) == "planned"

    def teardown(self):
        if self.widget is None:
            return
        try:
            self.meter.before = None
            self.widget.set_state({"_view": {}})
            self.widget._handle_custom_msg({"type": "retry"}, [])
            result = self.widget.wait(60)
            assert_same_result(result, explain(cnn(), IMAGES, masks=MASKS, **result.settings))
            frame = finished_frame(self.widget)
            assert all(tile["state"] in ("done", "error") and not tile["pending"] for tile in frame["tiles"])
        finally:
            self.widget.close()


TestAnySequence = Hand.TestCase
TestAnySequence.settings = settings(max_examples=30, stateful_step_count=15)
