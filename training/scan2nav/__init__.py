"""From a scene to a policy: houses, episodes, training, evaluation and the command line."""
