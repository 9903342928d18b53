"""Figures and pages, shared by the command line and the web app. Every page is one file that opens offline."""
