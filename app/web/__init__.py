"""The server's own routes, its guard and its logins."""
