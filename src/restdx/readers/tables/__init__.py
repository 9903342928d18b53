"""Tables of people: finding them in a file, and what their columns and codes mean."""
