"""Any object that a function can transform, and the container handling that other modalities reuse."""
