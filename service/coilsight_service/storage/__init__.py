"""The coil database."""
