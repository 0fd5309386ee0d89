"""Converts between combiners and text: their names, the parser of specs, the factory and the serializer."""
