"""Training views: each chip as it might have looked from elsewhere, or under worse conditions."""
