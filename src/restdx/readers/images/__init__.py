"""Preprocessed 4D images, and the series of an atlas's regions in them."""
