"""The stages that tune a policy's actions for a budget, and test them."""
