"""Policy search methods, for every modality."""
