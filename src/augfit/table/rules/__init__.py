"""Rules that hold in every real row, and are therefore kept in every synthetic row."""
