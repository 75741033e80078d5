"""Pictures, laid out and rendered by Graphviz."""
