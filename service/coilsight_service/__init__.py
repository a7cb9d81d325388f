"""The server: one bounded queue behind REST and gRPC."""
