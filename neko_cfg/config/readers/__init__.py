"""One reader for each file format. Each gives a tree that knows its lines."""
