"""One slider: an ipywidget under a kernel, plain HTML on a static site, a still in print."""

import json
from collections.abc import Callable, Iterable
from functools import reduce
from html import escape
from typing import Any

import ipywidgets
import matplotlib.pyplot as plt
import numpy as np
from IPython.display import display
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from zlearn._checks import whole_number
from zlearn.display._markdown import one_line
from zlearn.display.figures import PRINT_DPI, encode, image_tag, publish_caption, screen_width

MAX_FRAMES = 60
FRAME_DPI = 150

# An attribute, not a script element, so that it survives wherever the HTML is pasted.
MOVE = (
    "const box = this.closest('.zlearn-slider'), frames = box.querySelectorAll('img');"
    "frames.forEach((frame, i) => frame.style.display = i == this.value ? '' : 'none');"
    "const text = JSON.parse(this.dataset.texts)[this.value];"
    "box.querySelector('output').textContent = text;"
    "this.setAttribute('aria-valuetext', text);"
)

# A widget dies with its kernel, and JupyterLab then shows an error in its place. This hidden
# output follows the widget, and takes over whenever the widget is not drawn.
STAND_IN = """<div class="zlearn-still" style="display:none"><style>
.jp-OutputArea-child:not(:has(.widget-vbox, .zlearn-slider)) {
  &:has(+ * > * > .zlearn-still) { display: none; }
  & + * > * > .zlearn-still { display: block !important; }
}
</style>%s</div>"""


def distinct_texts(values: list[Any]) -> list[str]:
    """The values to three digits, or to as many more as it takes to tell them apart."""
    texts = [
        [f"{v:.{digits}g}" if isinstance(v, float | np.floating) else str(v) for v in values]
        for digits in range(3, 13)
    ]
    return max(texts, key=lambda candidate: len(set(candidate)))


def share_layout(figures: list[Any]) -> None:
    """Put each panel where it fits in every frame, so that a wider label does not move it."""
    for figure in figures:
        figure.get_layout_engine().execute(figure)
        figure.set_layout_engine("none")
    for panels in zip(*(figure.axes for figure in figures), strict=False):
        if len({repr(panel.get_subplotspec()) for panel in panels}) == 1:  # the same grid
            plt.setp(
                panels,
                position=reduce(
                    lambda common, box: Bbox.intersection(common, box) or common,
                    (panel.get_position(original=True) for panel in panels),
                ),
            )


class Slider:
    """The frames of a slider, and their three representations."""

    def __init__(
        self, draw: Callable[[Any], Figure], values: list[Any], label: str, alt: str, start: int
    ) -> None:
        self.label, self.alt, self.start = label, one_line(alt), start
        self.texts, figures = distinct_texts(values), []
        for value in values:
            if not isinstance(figure := draw(value), Figure):
                raise TypeError(f"draw must return its matplotlib Figure, not {figure!r}")
            plt.close(figure)
            figures.append(figure)
        share_layout([figure for figure in figures if figure.get_layout_engine()])
        self.frames = [encode(f, "webp", FRAME_DPI, quality=85, method=1) for f in figures]
        self.still, self.width = (
            encode(figures[start], "png", PRINT_DPI),
            screen_width(figures[start]),
        )

    def image(self, index: int, hidden: bool = False) -> str:
        return image_tag(
            "webp",
            self.frames[index],
            self.width,
            f"{self.alt} ({self.label} = {self.texts[index]})",
            "display:none" if hidden else "",
        )

    def widget(self) -> ipywidgets.VBox:
        control = ipywidgets.SelectionSlider(
            options=[(text, index) for index, text in enumerate(self.texts)],
            value=self.start,
            description=self.label,
            style={"description_width": "initial"},
            layout={"width": f"{self.width}px", "max_width": "100%"},
        )
        picture = ipywidgets.HTML()
        ipywidgets.dlink((control, "value"), (picture, "value"), self.image)
        return ipywidgets.VBox([control, picture])

    def html(self) -> str:
        label, first = escape(self.label), escape(self.texts[self.start])
        images = "".join(self.image(i, hidden=i != self.start) for i in range(len(self.frames)))
        return (
            f'<div class="zlearn-slider">{images}<label><span>{label}</span> '
            f'<input type="range" min="0" max="{len(self.frames) - 1}" value="{self.start}" '
            f'data-texts="{escape(json.dumps(self.texts))}" '
            f'autocomplete="off" aria-valuetext="{first}" oninput="{escape(MOVE)}"> '
            f"<output>{first}</output></label></div>"
        )

    def __repr__(self) -> str:
        return f"<Slider on {self.label}: {', '.join(self.texts)}>"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        return self.widget()._repr_mimebundle_() | {
            "text/html": self.html(),
            "image/png": self.still,
            "text/plain": repr(self),
        }


def slider(
    draw: Callable[[Any], Figure],
    values: Iterable[Any],
    label: str,
    name: str,
    caption: str,
    alt: str,
    *,
    start: int | None = None,
) -> None:
    """Display ``draw(value)`` with a slider over ``values`` (2 to 60 of them).

    Every frame is drawn at once, so the slider also moves on a page that has no kernel.
    The frames share one layout, so their panels stay still.

    Parameters
    ----------
    draw
        Returns a new matplotlib figure for one value.
    label
        Plain text shown beside the slider.
    name, caption, alt
        As for :func:`show`.
    start
        Index of the value shown first, and in print. By default the middle one.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from zlearn import display
    >>> def draw(slope):
    ...     figure, axes = plt.subplots()
    ...     axes.plot([0, 1], [0, slope])
    ...     return figure
    >>> display.slider(draw, [1, 2], "slope", "line", "Lines.", "A line.")  # doctest: +ELLIPSIS
    <Slider on slope: 1, 2>...
    """
    values = list(values)
    count = whole_number("the number of values", len(values), 2, MAX_FRAMES)
    start = whole_number("start", count // 2 if start is None else start, -count, count - 1)
    shown = Slider(draw, values, label, alt, start % count)
    display(shown, metadata={"image/png": {"width": shown.width, "alt": shown.alt}})
    display({"text/html": STAND_IN % shown.image(shown.start)}, raw=True)
    publish_caption(name, caption, alt)
