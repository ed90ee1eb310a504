# The rights that Berth needs are in charts/berth/files/rules.yaml, and docs/security.md explains them.
