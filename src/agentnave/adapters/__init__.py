"""Everything that touches a protocol, a vendor or the operating system."""
