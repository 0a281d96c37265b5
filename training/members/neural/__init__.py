"""The members that torch fits. Their layers are in `detectors.neural`, as scoring needs them too."""
