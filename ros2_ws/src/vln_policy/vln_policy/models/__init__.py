"""RealNav, its backbones and its checkpoint."""
