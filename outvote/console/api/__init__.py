"""The JSON API, with a module for each screen. Its OpenAPI schema comes from these signatures and docstrings."""
