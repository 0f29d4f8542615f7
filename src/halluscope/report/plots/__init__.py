"""Figures, as SVG in the pages and as PNG files."""
