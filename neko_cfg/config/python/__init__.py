"""Running config functions so that their calls wait: the rewrite, its interpreter, and config modules."""
