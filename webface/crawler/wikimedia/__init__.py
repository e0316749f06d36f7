"""From a roster to people on Wikidata, and their photos on Commons."""
