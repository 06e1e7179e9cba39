"""From documents to terms, and from terms to a matrix.

A kernel cuts the bytes at ASCII separators into *chunks*. Each distinct chunk is turned into its
terms once, by whatever rule applies, so the costly rules run on the vocabulary, not the corpus.

`analyzer` holds the options and `words` the rules. `encoder` applies them to a corpus, and
`reading` to one text; the two must always find the same terms.
"""
