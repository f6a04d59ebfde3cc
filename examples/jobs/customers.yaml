# Segment a table of numbers, categories, dates and empty cells.
method: kmeans
input: data/customers/january.csv
id: customer
encode: true
output: out/customers
params:
  n_clusters: auto
  random_state: 0
