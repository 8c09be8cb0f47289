"""What every step shares: errors, settings, the locked database, evidence and figures."""
