# Classify slides from a file of tiles each, and test that on patients the model has not seen.
method: bag-classifier
input: data/slides/features
extra: coords
labels: data/slides/labels.csv
label: diagnosis
group: patient
cv: 5
output: out/slides
params:
  negative_class: normal
  random_state: 0
