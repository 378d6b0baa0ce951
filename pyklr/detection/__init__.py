"""From a scene to its targets: prescreen, candidates, discrimination, naming and suppression."""
