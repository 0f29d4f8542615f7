"""Stored files of earlier formats, turned into today's as they are opened."""
