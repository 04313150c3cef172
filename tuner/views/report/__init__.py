"""`report.html` and `compare.html`, each one self-contained page."""
