"""What is learned for table QA: the policy, its memory, and the rankers."""
