"""What crosses the wire, defined once for the desk and for its clients.

A graph's state may hold one of the public models, and its checkpoint then names the model's module.
So a public model must not move. A model's docstring is part of the OpenAPI document.
"""
