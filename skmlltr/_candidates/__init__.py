"""Families of models for the judge to choose from, and how to build the one that it chooses."""
