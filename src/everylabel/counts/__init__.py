"""How many images and events each class has, and the audit that checks those counts."""
