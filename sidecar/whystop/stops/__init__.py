"""Facts -> a stop for each choice: the vocabulary, the tables, the rules and the checks on answers. No I/O."""
