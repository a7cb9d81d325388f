"""What the mill's MES is told."""
