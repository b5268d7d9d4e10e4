"""Benchmarks in which strategies spend a budget on labels: on repeated votes, or on priced questions."""
