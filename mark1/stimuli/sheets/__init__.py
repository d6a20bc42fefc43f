"""Slides from sheets: the characters of a page, labelled by aligning them with its transcription."""
