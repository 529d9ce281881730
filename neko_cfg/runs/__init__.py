"""What a run stores on disk. Nothing here needs MindSpore."""
