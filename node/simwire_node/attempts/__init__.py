"""Which episode is played next, and the ledger that grants each attempt."""
