"""What a policy does between requests: retry, rewrite, retrieve and escalate."""
