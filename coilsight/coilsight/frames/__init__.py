"""Camera images: their pixels, their files, and lists of them."""
