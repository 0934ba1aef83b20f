"""Fake adapters, shipped so that programs built on AgentNave can be tested with no CLI at all."""
