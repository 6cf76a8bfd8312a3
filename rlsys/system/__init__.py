"""The actor-learner machinery that every task shares: crews, runs, sweeps and reports."""
