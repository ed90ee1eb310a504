apiVersion: v2
name: berth-pools
description: RunnerPools of many sizes, from one definition
type: application
version: 0.2.0
keywords: [github-actions, runners]
