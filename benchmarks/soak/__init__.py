"""Many invocations with mixed faults through one real server, which must leave nothing behind."""
