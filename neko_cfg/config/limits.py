"""Bounds far above real use, so that a runaway file is refused quickly."""

NESTING = 100
PARENT_DEPTH = 150
REFERENCE_DEPTH = 100
COPIED_VALUES = 100_000  # through YAML aliases in one file, or through references in one config
GENERATED_ITEMS = 100_000
TEXT_LENGTH = 1_000_000
EXPRESSION_LENGTH = 1_000
INTEGER_BITS = 4_096
