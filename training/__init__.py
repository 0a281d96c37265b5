"""The offline job: read history, fit a model per series, and keep the models in Redis."""
