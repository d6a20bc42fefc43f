"""Faster drawing of text and of small images, which would otherwise be over half the time of a figure."""

from typing import Any

import numpy as np
from matplotlib.backend_bases import GraphicsContextBase
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.font_manager import FontProperties
from matplotlib.image import AxesImage
from matplotlib.text import Text
from matplotlib.transforms import Affine2D
from PIL import Image

from mark1.plotting.outlines import OUTLINE_EM, Face, find_face


class CellImage(AxesImage):
    """An upright image of cells. matplotlib would enlarge it as floats, and convert every pixel to bytes."""

    def make_image(self, renderer: Any, magnification: float = 1.0, unsampled: bool = False) -> Any:
        bbox = self.get_window_extent()
        left, bottom, right, top = np.floor(np.multiply(bbox.extents, magnification) + 0.5).astype(int)
        is_in_view = all(self.axes.bbox.contains(*corner) for corner in bbox.get_points())  # false after a zoom
        has_default_style = self.get_alpha() is None and self.get_interpolation() == "nearest"
        if unsampled or not is_in_view or not has_default_style or right <= left or top <= bottom:
            return super().make_image(renderer, magnification, unsampled)
        cells = Image.fromarray(self.to_rgba(np.asarray(self.get_array())[::-1], bytes=True))  # the bottom row first
        pixels = np.array(cells.resize((right - left, top - bottom), Image.Resampling.NEAREST))
        return pixels, left / magnification, bottom / magnification, None


class OutlineCanvas(FigureCanvasAgg):
    """Draws text from cached outlines. matplotlib would shape and hint a string again at each use."""

    def get_renderer(self) -> RendererAgg:
        renderer: RendererAgg = super().get_renderer()  # type: ignore[no-untyped-call]
        renderer.__class__ = _OutlineRenderer  # the base class has no hook for the type of its renderer
        return renderer

    def to_image(self) -> Image.Image:
        """Return an RGB copy of what has been drawn."""
        return Image.fromarray(np.asarray(self.buffer_rgba())).convert("RGB")


class _OutlineRenderer(RendererAgg):
    def draw_text(
        self,
        gc: GraphicsContextBase,
        x: float,
        y: float,
        s: str,
        prop: FontProperties,
        angle: float,
        ismath: Any = False,
        mtext: Text | None = None,
    ) -> None:
        if ismath or not gc.get_antialiased() or (mtext and (mtext.get_fontfeatures() or mtext.get_language())):
            super().draw_text(gc, x, y, s, prop, angle, ismath, mtext)  # type: ignore[no-untyped-call]
            return
        transform = Affine2D().scale(self._get_em_pixels(prop) / OUTLINE_EM).rotate_deg(angle)
        transform.translate(x, round(self.height - y))  # a baseline between two rows of pixels would blur
        gc.set_linewidth(0)
        gc.set_snap(False)
        self.draw_path(gc, self._find_face(prop).get_outline(s).path, transform, gc.get_rgb())

    def get_text_width_height_descent(self, s: str, prop: FontProperties, ismath: Any) -> Any:
        if ismath:
            return super().get_text_width_height_descent(s, prop, ismath)  # type: ignore[no-untyped-call]
        _, *sizes = self._find_face(prop).get_outline(s)
        return tuple(ems * self._get_em_pixels(prop) for ems in sizes)

    def _get_font_height_metrics(self, prop: FontProperties) -> tuple[float | None, ...]:
        """An optional hook of `Text`, without which it would search for the font at this size."""
        if line_ems := self._find_face(prop).line_ems:
            return tuple(ems * self._get_em_pixels(prop) for ems in line_ems)
        return None, None, None

    def _find_face(self, font: FontProperties) -> Face:
        faces: dict[FontProperties, Face] = vars(self).setdefault("_faces", {})
        return faces.get(font) or faces.setdefault(font.copy(), find_face(font))  # a copy, since `font` is mutable

    def _get_em_pixels(self, font: FontProperties) -> float:
        return float(font.get_size_in_points() * self.dpi / 72)
