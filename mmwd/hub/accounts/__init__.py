"""Accounts, their keys and end users, and the audit trail."""
