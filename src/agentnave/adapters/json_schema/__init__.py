"""The `SchemaChecker` port, on `jsonschema`."""
