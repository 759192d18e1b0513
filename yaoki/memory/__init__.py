"""The ledger of failures and their proven fixes."""
