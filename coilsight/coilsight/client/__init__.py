"""What a camera PC needs to call a server."""
