"""Finding translations, one step of the decoder at a time."""
