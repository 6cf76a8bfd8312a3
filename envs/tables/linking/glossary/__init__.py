"""Takes a user's own words for columns and values, and gives the links that they make."""
