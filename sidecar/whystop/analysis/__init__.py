"""Many records -> shares, groups and percentiles, in bounded memory."""
