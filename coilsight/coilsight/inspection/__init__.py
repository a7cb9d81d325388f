"""From a frame to its result: strip, tiles, exposure, defects and the decision."""
