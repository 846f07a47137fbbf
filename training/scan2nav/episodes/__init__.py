"""Scan2Instruction: places, routes to them, and the words that ask for them."""
