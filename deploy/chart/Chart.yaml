apiVersion: v2
name: daskweak
description: Runs one daskweak job file on a dask cluster that lasts as long as the job
type: application
version: 0.1.0
# A Job's successPolicy is on by default from 1.31.
kubeVersion: ">=1.31.0-0"
