"""Tables, figures and claims of learning from imprecise labels."""
