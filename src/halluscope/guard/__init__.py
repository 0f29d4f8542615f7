"""Steering vectors, the policy that applies them, and its tuning."""
