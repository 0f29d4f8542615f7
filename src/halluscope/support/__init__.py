"""Checking each claim of an answer against its passages, with an entailment model."""
