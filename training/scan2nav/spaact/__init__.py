"""SpaAct: its two spatial tasks, the TriPA curriculum, and its two stages of training."""
