"""Translating files that have a structure: catalogues, subtitles, Markdown and HTML."""
