"""SpaAct: a language model that names the next action."""
