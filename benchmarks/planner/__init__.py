"""The samples that the planner is fitted to, and the fit."""
