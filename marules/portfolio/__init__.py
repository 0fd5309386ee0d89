"""Per-asset targets become weights, which one account trades; weights become orders."""
