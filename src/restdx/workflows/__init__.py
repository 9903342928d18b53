"""What each command does, as a function: the steps from a cohort to files on disk."""
