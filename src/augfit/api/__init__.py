"""The public functions, which parse keywords into typed configurations."""
