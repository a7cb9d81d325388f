"""What the PLC sees and may do, over Modbus TCP and OPC UA."""
