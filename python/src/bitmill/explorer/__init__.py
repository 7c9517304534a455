"""The explorer: the reports by name as pages, and dashboards of them. It only reads."""
