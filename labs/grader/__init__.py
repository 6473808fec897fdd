"""The parts of grade.py. A generated lab has a copy."""
