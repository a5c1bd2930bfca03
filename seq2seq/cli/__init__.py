"""The commands. Hydra ends here: the layers below see only typed settings."""
