"""JanusVLN's geometry branch: a frozen encoder of VGGT's architecture beside a VLM's own."""
