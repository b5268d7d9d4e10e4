"""Tables and figures of the annotation-budget benchmark."""
