"""Program synthesis over tables as a deterministic MDP."""
