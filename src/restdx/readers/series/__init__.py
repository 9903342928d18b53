"""Files of region series, and matching their columns to an atlas."""
