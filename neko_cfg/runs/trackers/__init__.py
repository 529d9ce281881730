"""Sending a run to MLflow, Weights & Biases or SwanLab."""
