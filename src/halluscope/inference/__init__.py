"""What an application imports: score, ask and stream."""
