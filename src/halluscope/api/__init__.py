"""The stages as functions and Lightning parts for Python, on rows and models in memory."""
