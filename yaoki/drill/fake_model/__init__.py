"""A scripted model on loopback, which speaks the Gemini, Anthropic and OpenAI wire formats."""
