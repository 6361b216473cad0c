apiVersion: v2
name: rendergate
description: Forces the one Flux Helm upgrade that brings back objects skipped by lookup
type: application
version: 0.4.0
appVersion: 0.4.0
keywords: [flux, helm, lookup, cozystack]
