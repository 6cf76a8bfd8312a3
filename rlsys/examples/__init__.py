"""Short programs to copy: an environment that rlsys can learn, and RLlib's PPO on ours."""
