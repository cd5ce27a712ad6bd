"""The default search, which chooses among candidate policies by training with them."""
