"""Connectivity matrices, for studies that share no series."""
