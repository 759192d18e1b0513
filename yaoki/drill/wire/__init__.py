"""The providers' wire protocols, as far as the agents use them."""
