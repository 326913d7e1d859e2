apiVersion: v2
name: optswarm
description: A coordinator and workers that search for LLVM pass pipelines
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
