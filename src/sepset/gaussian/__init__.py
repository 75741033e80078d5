"""Inference with Gaussian variables: scalar equations, their factorisation, and mixtures."""
