"""The stages of `detectors.pipeline`. Each scores a point before it learns from it."""
