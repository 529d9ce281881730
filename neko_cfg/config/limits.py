"""Bounds far above real use, so that a runaway file is refused quickly."""

NESTING = 100
PARENT_DEPTH = 150
REFERENCE_DEPTH = 100
COPIED_VALUES = 100_000  # through YAML aliases in one file, or through references in one config
GENERATED_ITEMS = 100_000
TEXT_LENGTH = 10_000_000  # of all the texts that references make in one config
GRAMMAR_LENGTH = 1_000_000  # of all the texts with resolvers or nested references, counting each copy
SUGGESTIONS = 20  # in one pass; each searches a whole section, so later mistakes go without
EXPRESSION_LENGTH = 1_000
INTEGER_BITS = 4_096
