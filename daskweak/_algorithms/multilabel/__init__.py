"""The methods that learn a matrix of labels."""
