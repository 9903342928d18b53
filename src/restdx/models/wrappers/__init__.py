"""Models that wrap any other model."""
