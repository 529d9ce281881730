"""A stored run, used: evaluated, asked for predictions, or exported."""
