"""Search on CPUs. Takes an environment and a policy, and gives beams, rollouts and actions."""
