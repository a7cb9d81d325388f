"""From the operators' reviews to a new version of a recipe, on every server."""
