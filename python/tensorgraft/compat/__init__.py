"""Other libraries' interfaces, so that existing scripts run on TensorGraft.

Import an adapter in the original's place, call its `install()`, or run `python -m tensorgraft.compat SCRIPT`.
"""
