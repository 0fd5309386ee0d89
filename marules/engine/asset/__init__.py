"""The stages that evaluate one asset."""
