"""`parlai-kg serve`: a web chat, its JSON API, and an API that OpenAI's clients can use."""
