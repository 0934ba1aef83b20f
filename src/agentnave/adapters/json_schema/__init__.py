"""The `SchemaChecker` port, on `jsonschema` and `jsonschema_rs`."""
