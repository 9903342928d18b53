"""The papers' networks, and those that they compare with."""
