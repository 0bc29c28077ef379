"""The shipped chat model, and the recipe that made it."""
