"""One reader per recorded format. Replay and the adapters share them."""
