"""The colors of figures: a dark theme modelled on a 1960 instrument panel, and a light one for print.

Amber and blue encode every distinction, since they are safe for color-blind readers. They also differ in luminance,
from each other and from the greys that are drawn beside them. Line styles, markers or signs repeat the distinction.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from matplotlib.colors import Colormap, LinearSegmentedColormap, to_rgba

from mark1._utils.config import parse_choice

ThemeName = Literal["dark", "light"]
DASHES = (0, (4, 1.5))
# For signed values in both themes. Lightness rises with the value, through grey at zero, so no two values share a grey.
SIGNED_COLORS = LinearSegmentedColormap.from_list(
    "signed", ["#020f38", "#0b3c9c", "#777777", "#ffc845", "#fff3d0"], N=255
)


@dataclass(frozen=True)
class Theme:
    """The colors of a figure, by role."""

    name: ThemeName
    background: str  # of a figure
    surface: str  # the background of axes and boxes
    rule: str  # borders and grid lines
    text: str
    faint: str  # secondary text and lines
    unlit: str  # a lamp that is off
    positive: str  # amber: lit, excitatory or right
    negative: str  # blue: inhibitory or wrong
    muted: str  # a lit cell behind amber and blue ones
    neutral: str  # a lit cell behind amber and blue lines
    plate: str  # the face of a meter or a unit, light in both themes
    ink: str  # text on `plate`
    warning: str
    sequential: Colormap  # from `surface`, through `positive` at 2/3
    errors: Colormap  # from `surface`, through `negative` at 1/2

    def get_sign_style(self, sign: int) -> tuple[str, Any]:
        """Return the color and line style of a cord or a potentiometer."""
        return (self.positive, "-") if sign > 0 else (self.negative, DASHES)

    def select_text_color(self, fill: Any) -> str:
        """Return whichever of `text` and `surface` contrasts more with the color `fill`."""
        return max(self.text, self.surface, key=lambda color: compute_contrast(color, fill))


DARK_THEME = Theme(
    name="dark",
    background="#1c2225",
    surface="#111517",
    rule="#4a5559",
    text="#f2e9d3",
    faint="#a5aca6",
    unlit="#30383c",
    positive="#ffc845",
    negative="#348ae8",
    muted="#5a615f",
    neutral="#6e6959",
    plate="#f2e9d3",
    ink="#111517",
    warning="#ff7a66",
    sequential=LinearSegmentedColormap.from_list("sequential", ["#111517", "#825c18", "#ffc845", "#fff3d0"]),
    errors=LinearSegmentedColormap.from_list("errors", ["#111517", "#348ae8", "#5aa5f5"]),
)
LIGHT_THEME = Theme(
    name="light",
    background="#ffffff",
    surface="#ffffff",
    rule="#aab1b4",
    text="#111517",
    faint="#4f585c",
    unlit="#e6e9ea",
    positive="#b65e00",
    negative="#0a3580",
    muted="#b7bdbf",
    neutral="#a5adb0",
    plate="#f7f1e1",
    ink="#111517",
    warning="#b3001b",
    sequential=LinearSegmentedColormap.from_list("sequential", ["#ffffff", "#f7be62", "#b65e00", "#452100"]),
    errors=LinearSegmentedColormap.from_list("errors", ["#ffffff", "#5b95d6", "#0a3580", "#062358", "#03112e"]),
)
_THEMES = {"dark": DARK_THEME, "light": LIGHT_THEME}


def parse_theme(name: str) -> Theme:
    return _THEMES[parse_choice(name, tuple(_THEMES), "theme")]


def match_theme(background: Any) -> Theme:
    """Return the theme whose text is more legible on the color `background`."""
    return max(_THEMES.values(), key=lambda theme: compute_contrast(theme.text, background))


def compute_contrast(first_color: Any, second_color: Any) -> float:
    """Return WCAG's ratio of luminances, from 1 to 21."""
    darker, lighter = sorted(_compute_luminance(to_rgba(color)) for color in (first_color, second_color))
    return (lighter + 0.05) / (darker + 0.05)


@lru_cache(1024)
def _compute_luminance(rgba: tuple[float, float, float, float]) -> float:
    """Return the relative luminance of a color on white paper."""
    *channels, alpha = rgba
    srgb = alpha * np.array(channels) + 1 - alpha
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    return float(linear @ (0.2126, 0.7152, 0.0722))
