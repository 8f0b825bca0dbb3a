"""Simulation of agents: their designs, parameter values and responses."""
