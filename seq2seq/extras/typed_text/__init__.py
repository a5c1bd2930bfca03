"""Text as people write it. A text goes in, and segments and a way to restore it come out.

`reader.py` is the boundary. It takes a text through these steps:

1. `structure` separates layout and markup from the words, with `spans` and `patterns` finding the
   values and placeholders among them.
2. `segments` cuts the words into sentences that fit the model. `glossary` marks the user's terms,
   `words` the names and typos, and `style` gives each the corpus's case and final mark.
3. The caller translates each segment's tokens.
4. `restore` puts values, terms and markup into the translation, by the links in `alignment`, and
   `doubts` compares it with its source.

Every position is an offset into the text as it was given.
"""
