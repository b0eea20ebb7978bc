"""The release's number. It is written here because the pinned generator runs without being installed."""

__version__ = "0.1.0"
