"""Documents -> facts: one module per API. No I/O."""
