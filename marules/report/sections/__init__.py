"""The sections of a report: which tables, charts and text each one holds."""
