"""Segmentation of a photographed or scanned page into lines, words and glyphs, by geometry alone."""
