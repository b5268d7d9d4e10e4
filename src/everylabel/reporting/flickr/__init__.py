"""Tables and the figure of the WordNet depth study."""
