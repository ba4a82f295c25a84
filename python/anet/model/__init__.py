"""The network, its streams and its checkpoints, and the way from a photo to a prediction."""
