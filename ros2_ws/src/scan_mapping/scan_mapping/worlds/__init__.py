"""Places where a simulated robot drives: the twin made from a scan, and meshes that stand in for reality."""
