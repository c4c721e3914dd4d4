"""Signing in: people with passwords, apps with OAuth 2.1, and the pages behind both."""
