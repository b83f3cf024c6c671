"""From users' data to checked rows: column types, scaling, weights and packed bits."""
