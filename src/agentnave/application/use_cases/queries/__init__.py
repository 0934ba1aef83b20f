"""The use cases that report on runs and providers, and change none of them."""
