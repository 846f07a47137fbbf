"""Read an instruction as the places of one building, or refuse it. No torch: sentence vectors are handed in."""
