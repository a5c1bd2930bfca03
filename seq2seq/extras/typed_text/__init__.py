"""Translation of text as people type it: paragraphs, capitals, names, numbers and markup.

The core's `PlainTranslator` translates clean, tokenised sentences. The public `Translator`
(`translator.py`) wraps it through `pipeline.py`, which takes each text through these steps:

1. `reader.py` takes the text apart. `structure.py` separates layout and markup from the words, and
   `spans.py` finds values such as numbers and links, with the expressions in `patterns.py`.
2. `segments.py` cuts the words into segments that fit the model, at the boundaries that
   `sentences.py` finds. `glossary.py` marks the user's terms, `spelling.py` recases and repairs
   words, `names.py` hides names, and `style.py` adds the corpus's first capital and final mark.
   The model sees a token from `placeholders.py` in place of a hidden word.
3. `PlainTranslator` searches for each segment's translation. If `completeness.py` finds that a
   name, value or term is missing from it, the pipeline searches again.
4. `reader.py` puts the translation together. `alignment.py` links its words to the source,
   `restore.py` puts values, terms and markup back, and `doubts.py` looks for signs of errors.
   The caller gets a `Translation` (`results.py`).

These steps depend on how the model's corpus is written, which `conventions/` describes. `learning/`
measures that when a corpus is prepared, and adds training pairs that teach the placeholders.

Every source position is a character offset into the text as it was given.
"""
