"""Tables and label files."""
