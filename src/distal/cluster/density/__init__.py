"""Clusters that are dense regions, with the rows between them left out: DBSCAN and HDBSCAN."""
