"""Reports on the ledger: recurrence, tiers and single records."""
