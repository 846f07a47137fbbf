"""A policy on another machine, over WebSocket. The client needs no torch."""
