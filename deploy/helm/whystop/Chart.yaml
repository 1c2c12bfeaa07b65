apiVersion: v2
name: whystop
description: Tells you why each LLM call stopped
version: 0.1.0
kubeVersion: ">=1.30.0-0"
