"""BIDS file names, and the files that belong with a run."""

from restdx.readers.bids.companions import Index, companion
from restdx.readers.bids.motion import censoring, kept_frames, mean_displacement
from restdx.readers.bids.names import entities, parse
from restdx.readers.bids.sidecars import repetition_time, stated

__all__ = [
    "Index",
    "censoring",
    "companion",
    "entities",
    "kept_frames",
    "mean_displacement",
    "parse",
    "repetition_time",
    "stated",
]
