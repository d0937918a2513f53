"""The messages of a snapshot. `make python-messages` generates these modules."""
