"""One module per suite. Each defines `list_cells`, `run_cell` and `summarize`."""
