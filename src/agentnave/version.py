"""The release number. The build reads it from here, so that start-up need not read metadata."""

VERSION = "0.6.0"
