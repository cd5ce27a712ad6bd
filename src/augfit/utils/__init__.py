"""Errors, atomic writes, budgets, progress and parallel calls."""
