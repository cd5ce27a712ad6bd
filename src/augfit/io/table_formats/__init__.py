"""One module for each table file format."""
