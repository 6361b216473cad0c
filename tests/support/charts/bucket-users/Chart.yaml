apiVersion: v2
name: bucket-users
version: 1.0.0
