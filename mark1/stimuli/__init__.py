"""Slides: letters, shapes, distortions, and the optics that project them onto the retina."""
