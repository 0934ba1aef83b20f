"""Qwen Code."""

from agentnave.adapters.providers.descriptor import Descriptor

PROVIDER = Descriptor(driver="driver:QwenDriver", sessions="driver:search")
