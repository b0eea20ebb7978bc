"""Races generated code against its peers. docs/performance.md has the method."""
