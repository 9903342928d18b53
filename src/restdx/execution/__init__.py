"""Running fits: tasks, workers, the cluster, and the run's folder."""
