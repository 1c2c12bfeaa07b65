"""Facts -> a stop for each choice: the vocabulary, the table of raw values and the rules. No I/O."""
