"""What spans many frames: the cameras, and the coils that pass under them."""
