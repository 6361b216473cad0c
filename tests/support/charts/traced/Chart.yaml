apiVersion: v2
name: traced
description: Copies a looked-up value into the ConfigMap RELEASE-output.
version: 1.0.0
