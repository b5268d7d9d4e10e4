"""The depth of Flickr's titles, descriptions and tags in WordNet."""
