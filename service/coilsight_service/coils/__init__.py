"""From frames to coils: what was inspected and found along each one."""
