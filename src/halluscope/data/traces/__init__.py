"""The records of tracing and evaluation tools, made into input rows."""
