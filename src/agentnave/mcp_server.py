"""`python -m agentnave.mcp_server`, the base contract's other name for `agentnave-mcp`."""

from agentnave.main import main

if __name__ == "__main__":
    raise SystemExit(main())
