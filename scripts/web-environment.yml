# What checks the dashboard's script and drives its browser test.
name: berth-web
channels:
  - conda-forge
  - nodefaults
dependencies:
  - biome=2.4
  - nodejs=24
  - typescript=5.9
