"""A trained model: its file, the migrations of older files, and where it applies."""
