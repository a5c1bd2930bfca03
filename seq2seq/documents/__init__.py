"""Translating files that have a structure of their own: catalogues and subtitles."""
