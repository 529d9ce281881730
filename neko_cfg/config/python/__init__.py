"""Running config functions so that their calls wait: the rewrite, its run-time handler, and config modules."""
