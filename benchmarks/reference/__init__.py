"""Plain forms of the networks, written straight from the equations. Tests and benchmarks share them."""
