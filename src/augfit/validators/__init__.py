"""Label validation: Gaussian distances and a calibrated ensemble."""
