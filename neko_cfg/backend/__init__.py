"""All that is particular to MindSpore's build. Importing the package itself imports no MindSpore."""
