"""Whole jobs, from files to results, and saved models."""
