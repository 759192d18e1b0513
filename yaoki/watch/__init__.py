"""Pure decisions: events and a clock value in, a verdict and its evidence out."""
