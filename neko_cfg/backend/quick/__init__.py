"""Equal, quicker forms of the layers that are slow on a CPU."""
