"""The config engine: file -> tree -> merge -> references -> objects. It knows nothing of MindSpore."""
