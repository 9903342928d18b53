"""Splits, the task runner, metrics and statistics. Test people's labels go no further than this layer."""
