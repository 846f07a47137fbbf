"""Cloning, and Pareto-utility reinforcement post-training in known scenes (PRPT-KS)."""
