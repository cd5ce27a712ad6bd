"""The planner, which fuses drawn steps into passes, and the backends that execute its plans."""
