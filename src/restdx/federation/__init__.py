"""Sites that share no scans: each one's summary, and what follows from them all."""
