"""Settings: their schema, their checks, and their composition by Hydra."""
