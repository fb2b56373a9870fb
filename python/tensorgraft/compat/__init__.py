"""Other libraries' interfaces, so that existing scripts run with only their imports changed."""
