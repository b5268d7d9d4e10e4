"""What a study leaves for a reviewer: its manifest and report, and the check that its numbers follow from them."""
