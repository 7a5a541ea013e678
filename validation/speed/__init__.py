"""The jobs of validation.benchmark."""
