"""Networks, losses and update steps."""
