"""Converts other libraries' annotation fields to the arrays of one `Annotated`, and back."""
