"""Decides whether a coil can ship: the rules, their judgement, and the certificate."""
