"""One config run with several values, each variant in a process and a folder of its own."""
