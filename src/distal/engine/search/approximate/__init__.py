"""The parts of a search that may miss neighbours. `engine.search.graph` puts them together."""
