"""What follows the clusters in a study, as numbers and sentences. Nothing is drawn."""
