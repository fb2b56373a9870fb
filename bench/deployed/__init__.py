"""Architectures that people deploy, with seeded weights and few layers where layers repeat."""
