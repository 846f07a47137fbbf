"""The training that is particular to the `compact` backbone."""
