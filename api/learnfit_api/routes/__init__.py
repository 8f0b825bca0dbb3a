"""The HTTP routes, in one module for each resource. Route docstrings are the OpenAPI descriptions."""
