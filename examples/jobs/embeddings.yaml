# Label 1,797 embeddings from forty labels in another file.
method: poisson-learning
input: data/embeddings/vectors
id: id
labels: data/embeddings/labels.csv
output: out/embeddings
params:
  random_state: 0
