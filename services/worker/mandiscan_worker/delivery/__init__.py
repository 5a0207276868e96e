"""Sending reports, and their withdrawals, to a clinic's destinations. `pacs.deliveries` says what is due."""
