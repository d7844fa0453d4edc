apiVersion: v2
name: carryover
description: A gateway that carries a coding agent's decisions, constraints and plan across context compaction
type: application
version: 0.1.0
appVersion: "0.1.0"
# The first release whose pods can sleep before they stop without a program in the image.
kubeVersion: ">=1.30.0-0"
