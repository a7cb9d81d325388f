"""The networks of VQGNet and MKD-IR as torch modules. Nothing here reads or writes a file."""
