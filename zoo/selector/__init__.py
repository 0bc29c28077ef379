"""The learned selector's weights, and the recipe that made them."""
