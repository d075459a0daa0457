"""Published hardware times, and how the cycle model is fitted to them and judged."""
