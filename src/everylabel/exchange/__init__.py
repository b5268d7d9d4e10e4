"""Files to and from other tools: `convert` reads their exports, and `export` writes results back."""
