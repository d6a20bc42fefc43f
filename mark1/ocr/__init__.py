"""Reading the text on a page with a trained machine."""
