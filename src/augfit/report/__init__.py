"""Results as text, as charts and as one self-contained HTML page."""
