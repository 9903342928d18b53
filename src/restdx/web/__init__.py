"""The web app: parse, call, show."""
