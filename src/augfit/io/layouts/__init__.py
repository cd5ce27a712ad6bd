"""One module for each way in which a dataset is stored."""
