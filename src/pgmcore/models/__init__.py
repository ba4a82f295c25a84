"""The trained models: their weights, and what runs their predictors."""
