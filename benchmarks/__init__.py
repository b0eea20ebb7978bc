"""Races generated code against its peers. docs/reference/performance.md has the method."""
